// Runs a script from C# through P/Invoke: once, or live as an editor window does.
//
//   mcs Bake.cs
//   mono Bake.exe                   bakes once
//   mono Bake.exe SCRIPT OUTPUT     follows saves until its input ends; a line on that is a domain reload
//
// In Unity, put this file in an Editor folder, and the library and the clhost program in Plugins.
//
// The structs repeat only the first members of those in clhost.h, which the library allows.
using System;
using System.Runtime.InteropServices;
using System.Text;
using System.Threading;

static class Clhost
{
    public const uint Printed = 1, Warning = 2;

    [StructLayout(LayoutKind.Sequential)]
    public struct Options
    {
        public UIntPtr Size;
        [MarshalAs(UnmanagedType.LPUTF8Str)]
        public string Script;
        public IntPtr Args, ArgCount, Device, Cache, Context, DeviceId;
        public int OutputsOnDevice, Watch;
        public double PollSeconds;
        public ulong Frames;
        public IntPtr RestrictTo;
        public double TimeLimitSeconds;
        public IntPtr LuaMemoryLimit, DeviceMemoryLimit, ReadAsset, AssetUserData;
        public int Isolated;
        public IntPtr Worker;
        public double HangTimeoutSeconds;
        public UIntPtr KeepLimit;
    }

    [StructLayout(LayoutKind.Sequential)]
    public struct State
    {
        public uint Activity;
        public int Paused;
        public IntPtr Detail;
        public double StallSeconds;
        public IntPtr Error;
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
    public static extern IntPtr clhost_tick(IntPtr host, double seconds, Listener listener, IntPtr userData);
    [DllImport("clhost")]
    public static extern IntPtr clhost_get_state(IntPtr host, out IntPtr state);
    [DllImport("clhost")]
    public static extern void clhost_state_free(IntPtr state);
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

// A script that follows saves. Tick it from the editor's update, and use it from that thread alone.
//
// A domain reload unloads all C# code, and leaves the library and its threads running. So the host is isolated, which
// lets it end at once whatever the script is doing; it is given no delegate that outlasts a call; and it is freed
// when the domain goes, even if its owner forgets.
sealed class LiveScript : IDisposable
{
    IntPtr host;

    public event Action<string> Said;

    // The report of the error that stands, or null. The last good version runs on meanwhile.
    public string Error { get; private set; }

    public LiveScript(string path)
    {
        var size = (UIntPtr)Marshal.SizeOf<Clhost.Options>();
        var options = new Clhost.Options { Size = size, Script = path, Watch = 1, Isolated = 1 };
        IntPtr builder;
        Clhost.Check(Clhost.clhost_builder_new(ref options, out builder));
        Clhost.Check(Clhost.clhost_build(builder, out host));
        AppDomain.CurrentDomain.DomainUnload += OnUnload;
    }

    void OnUnload(object sender, EventArgs arguments)
    {
        Dispose();
    }

    public void Dispose()
    {
        AppDomain.CurrentDomain.DomainUnload -= OnUnload;
        Clhost.clhost_free(Interlocked.Exchange(ref host, IntPtr.Zero));
    }

    public void SetParam(string name, double number)
    {
        Clhost.Check(Clhost.clhost_set_param_number(host, name, number));
    }

    // Lets the script run one frame, and never waits for it.
    public void Tick(double seconds)
    {
        // No exception may pass through the library, so the listeners are called afterwards.
        var said = new StringBuilder();
        Clhost.Listener hear = (ref Clhost.Notice notice, IntPtr userData) =>
        {
            if (notice.Kind == Clhost.Printed || notice.Kind == Clhost.Warning)
                said.AppendLine(Marshal.PtrToStringUTF8(notice.Text).TrimEnd());
        };
        Clhost.Check(Clhost.clhost_tick(host, seconds, hear, IntPtr.Zero));
        IntPtr state;
        Clhost.Check(Clhost.clhost_get_state(host, out state));
        IntPtr error = Marshal.PtrToStructure<Clhost.State>(state).Error;
        Error =
            error == IntPtr.Zero ? null : Marshal.PtrToStringUTF8(Marshal.PtrToStructure<Clhost.Error>(error).Report);
        Clhost.clhost_state_free(state);
        if (said.Length > 0 && Said != null)
            Said(said.ToString().TrimEnd());
    }

    // Calls `take` if the output is an array, and newer than `version`. Its memory is valid during the call.
    public void OnNews(string name, ref ulong version, Action<Clhost.Array> take)
    {
        IntPtr found;
        Clhost.Check(Clhost.clhost_get_output(host, name, out found));
        if (found == IntPtr.Zero)
            return;
        try
        {
            var output = Marshal.PtrToStructure<Clhost.Output>(found);
            IntPtr array = Marshal.PtrToStructure<Clhost.Value>(output.Value).Array;
            if (output.Version <= version || array == IntPtr.Zero)
                return;
            version = output.Version;
            take(Marshal.PtrToStructure<Clhost.Array>(array));
        }
        finally
        {
            Clhost.clhost_output_free(found);
        }
    }
}

#if UNITY_EDITOR
// Shows a script's output "picture", which has to be of uchar4, as that of fluid.lua is.
class ClhostWindow : UnityEditor.EditorWindow
{
    // Unity keeps this through a domain reload, after which OnEnable starts the script again.
    [UnityEngine.SerializeField]
    string path = "";
    LiveScript script;
    UnityEngine.Texture2D texture;
    ulong version;
    double lastTick;

    [UnityEditor.MenuItem("Window/clhost")]
    static void Open()
    {
        GetWindow<ClhostWindow>("clhost");
    }

    void OnEnable()
    {
        if (path == "")
            return;
        script = new LiveScript(path);
        script.Said += text => UnityEngine.Debug.Log(text);
        version = 0;
    }

    // Unity calls this before a domain reload, as well as when the window closes.
    void OnDisable()
    {
        if (script != null)
            script.Dispose();
        script = null;
        DestroyImmediate(texture);
    }

    void Update()
    {
        if (script == null)
            return;
        double now = UnityEditor.EditorApplication.timeSinceStartup;
        script.Tick(Math.Min(now - lastTick, 0.1));
        lastTick = now;
        script.OnNews("picture", ref version, Upload);
        Repaint();
    }

    void Upload(Clhost.Array array)
    {
        if (Marshal.PtrToStringUTF8(array.ElementType) != "uchar4" || (int)array.Rank != 2)
            return;
        if (texture == null || texture.width != (int)array.Width || texture.height != (int)array.Height)
        {
            DestroyImmediate(texture);
            var format = UnityEngine.TextureFormat.RGBA32;
            texture = new UnityEngine.Texture2D((int)array.Width, (int)array.Height, format, false);
        }
        texture.LoadRawTextureData(array.Data, (int)array.Bytes);
        texture.Apply();
    }

    void OnGUI()
    {
        if (UnityEngine.GUILayout.Button(path == "" ? "Choose a script" : path))
        {
            OnDisable();
            path = UnityEditor.EditorUtility.OpenFilePanel("Choose a script", "", "lua");
            OnEnable();
        }
        if (script != null && script.Error != null)
            UnityEditor.EditorGUILayout.HelpBox(script.Error, UnityEditor.MessageType.Error);
        if (texture == null)
            return;
        // Unity's rows run upwards.
        var place = UnityEngine.GUILayoutUtility.GetAspectRect((float)texture.width / texture.height);
        UnityEngine.GUI.DrawTextureWithTexCoords(place, texture, new UnityEngine.Rect(0, 1, 1, -1));
    }
}
#else
// What an editor window does, at a console. It lives in a domain of its own, as Unity's windows do.
class Window : MarshalByRefObject
{
    LiveScript script;
    string shownError;
    ulong version;

    public void Open(string path)
    {
        script = new LiveScript(path);
        script.Said += Console.WriteLine;
    }

    public void Update(string output)
    {
        script.Tick(1.0 / 60);
        if (script.Error != shownError)
            Console.WriteLine((shownError = script.Error) ?? "mended");
        script.OnNews(output, ref version, array => Console.WriteLine("{0}: {1} bytes", output, array.Bytes));
    }

    public static void Follow(string path, string output)
    {
        for (bool isReloading = true; isReloading;)
        {
            var domain = AppDomain.CreateDomain("editor");
            var window = (Window)domain.CreateInstanceAndUnwrap(typeof(Window).Assembly.FullName, "Window");
            var line = System.Threading.Tasks.Task.Run(() => Console.ReadLine());
            window.Open(path);
            while (!line.Wait(1000 / 60))
                window.Update(output);
            AppDomain.Unload(domain);
            Console.WriteLine("unloaded");
            isReloading = line.Result != null;
        }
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

    static void Main(string[] arguments)
    {
        if (arguments.Length == 2)
            Window.Follow(arguments[0], arguments[1]);
        else
            BakeOnce();
    }

    static void BakeOnce()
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
#endif
