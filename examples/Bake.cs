// Runs a script from C# and reads its output, through P/Invoke.
//
//   mcs Bake.cs && mono Bake.exe
//
// The structs repeat only the first members of those in clhost.h, which the library allows.
using System;
using System.Runtime.InteropServices;
using System.Text;

static class Clhost
{
    public const uint Printed = 1;

    [StructLayout(LayoutKind.Sequential)]
    public struct Options
    {
        public UIntPtr Size;
        [MarshalAs(UnmanagedType.LPUTF8Str)]
        public string Script;
    }

    [StructLayout(LayoutKind.Sequential)]
    public struct Error
    {
        public uint Kind;
        public int Code;
        public IntPtr Message, Report;
    }

    [StructLayout(LayoutKind.Sequential)]
    public struct Notice
    {
        public uint Kind;
        public IntPtr Text;
    }

    [StructLayout(LayoutKind.Sequential)]
    public struct Output
    {
        public IntPtr Name;
        public ulong Version;
        public IntPtr Value;
    }

    [StructLayout(LayoutKind.Sequential)]
    public struct Value
    {
        public UIntPtr Size;
        public uint Kind;
        public long Integer;
        public double Number;
        public IntPtr Text, Length, Items, Keys, Array;
    }

    [StructLayout(LayoutKind.Sequential)]
    public struct Array
    {
        public IntPtr Size, ElementType, ElementSize, Rank, Width, Height, Depth, Data, Bytes;
    }

    [UnmanagedFunctionPointer(CallingConvention.Cdecl)]
    public delegate void Listener(ref Notice notice, IntPtr userData);

    [DllImport("clhost")]
    public static extern IntPtr clhost_builder_new(ref Options options, out IntPtr builder);
    [DllImport("clhost")]
    public static extern IntPtr clhost_builder_file(IntPtr builder, [MarshalAs(UnmanagedType.LPUTF8Str)] string name,
                                                    byte[] data, UIntPtr bytes);
    [DllImport("clhost")]
    public static extern IntPtr clhost_build(IntPtr builder, out IntPtr host);
    [DllImport("clhost")]
    public static extern IntPtr clhost_set_param_number(IntPtr host, [MarshalAs(UnmanagedType.LPUTF8Str)] string name,
                                                        double number);
    [DllImport("clhost")]
    public static extern IntPtr clhost_run(IntPtr host, Listener listener, IntPtr userData);
    [DllImport("clhost")]
    public static extern IntPtr clhost_get_output(IntPtr host, [MarshalAs(UnmanagedType.LPUTF8Str)] string name,
                                                  out IntPtr output);
    [DllImport("clhost")]
    public static extern void clhost_output_free(IntPtr output);
    [DllImport("clhost")]
    public static extern void clhost_error_free(IntPtr error);
    [DllImport("clhost")]
    public static extern void clhost_free(IntPtr host);

    public static void Check(IntPtr error)
    {
        if (error == IntPtr.Zero)
            return;
        string message = Marshal.PtrToStringUTF8(Marshal.PtrToStructure<Error>(error).Message);
        clhost_error_free(error);
        throw new InvalidOperationException(message);
    }
}

static class Bake
{
    const string Script = @"
        local array = require 'cl.array'
        local count = cl.param('count', 3, { max = 100 })
        print('baking ' .. count)
        cl.output('squares', array.map('x * x', { x = array.range(count) }, { type = 'int' }))";

    static void Hear(ref Clhost.Notice notice, IntPtr userData)
    {
        if (notice.Kind == Clhost.Printed)
            Console.Write(Marshal.PtrToStringUTF8(notice.Text));
    }

    static int[] ReadInts(IntPtr host, string name)
    {
        IntPtr output;
        Clhost.Check(Clhost.clhost_get_output(host, name, out output));
        var value = Marshal.PtrToStructure<Clhost.Value>(Marshal.PtrToStructure<Clhost.Output>(output).Value);
        var array = Marshal.PtrToStructure<Clhost.Array>(value.Array);
        var ints = new int[(int)array.Bytes / sizeof(int)];
        Marshal.Copy(array.Data, ints, 0, ints.Length);
        Clhost.clhost_output_free(output);
        return ints;
    }

    static void Main()
    {
        var options = new Clhost.Options { Size = (UIntPtr)Marshal.SizeOf<Clhost.Options>(), Script = "main.lua" };
        byte[] script = Encoding.UTF8.GetBytes(Script);
        IntPtr builder, host;
        Clhost.Check(Clhost.clhost_builder_new(ref options, out builder));
        Clhost.Check(Clhost.clhost_builder_file(builder, "main.lua", script, (UIntPtr)script.Length));
        Clhost.Check(Clhost.clhost_build(builder, out host));
        try
        {
            Clhost.Check(Clhost.clhost_set_param_number(host, "count", 5));
            Clhost.Check(Clhost.clhost_run(host, Hear, IntPtr.Zero));
            Console.WriteLine(string.Join(" ", ReadInts(host, "squares")));
            Clhost.Check(Clhost.clhost_set_param_number(host, "count", 500));
        }
        catch (InvalidOperationException refusal)
        {
            Console.WriteLine(refusal.Message);
        }
        finally
        {
            Clhost.clhost_free(host);
        }
    }
}
