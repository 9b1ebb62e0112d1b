//! Rust and C code that the host calls: native kernels and memory destructors.

use std::{
    ffi::c_void,
    fmt,
    hash::{Hash, Hasher},
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    sync::Arc,
};

use super::{Arg, View};
use crate::{
    data::{Type, Value, encode},
    error::{Error, Result, code, counted},
};

/// The C form of a native kernel: `void (*)(void *args)`.
pub type NativeFn = unsafe extern "C" fn(args: *mut c_void);

/// The C form of a memory destructor: `void (*)(cl_mem, void *user_data)`.
pub type DestructorFn = unsafe extern "C" fn(mem: *mut c_void, user_data: *mut c_void);

type NativeClosure = dyn Fn(&mut [Arg<'_>]) -> anyhow::Result<Value> + Send + Sync;

/// Host code that a script can put in a queue. Clones share it, and it is freed with the last of them;
/// a pending call holds one.
///
/// ```
/// use clhost::{Arg, NativeKernel, View};
/// let double = NativeKernel::new(|args| {
///     let [Arg::View(data)] = args else { anyhow::bail!("expected one buffer") };
///     data.as_mut_slice::<f32>()?.iter_mut().for_each(|x| *x *= 2.0);
///     Ok(())
/// });
/// let mut data = [1.0f32, 2.0];
/// double.invoke(&mut [Arg::View(View::new(&mut data))])?;
/// assert_eq!(data, [2.0, 4.0]);
/// # Ok::<(), clhost::Error>(())
/// ```
#[derive(Clone)]
pub struct NativeKernel(Native);

#[derive(Clone)]
enum Native {
    Closure(Arc<NativeClosure>),
    C(Arc<CFunction>),
}

struct CFunction {
    function: NativeFn,
    members: Vec<Member>,
    size: usize,
}

/// A member of the struct that a C function gets.
struct Member {
    spelling: String,
    /// For a pointer, what it points to; `None` is `void`.
    ty: Option<Type>,
    pointer: bool,
    read_only: bool,
    offset: usize,
}

impl NativeKernel {
    /// From a closure. What it returns is the event's result; an error or a panic fails the event.
    pub fn new<R: Into<Value>>(closure: impl Fn(&mut [Arg<'_>]) -> anyhow::Result<R> + Send + Sync + 'static) -> Self {
        Self(Native::Closure(Arc::new(move |args| closure(args).map(Into::into))))
    }

    /// From a C function, whose `args` is the C struct of `types`, such as `["float*", "const uint*", "uint"]`.
    ///
    /// # Safety
    /// The function must be sound to call, on any thread, with any struct of those types that a script gives it.
    pub unsafe fn from_fn(function: NativeFn, types: &[&str]) -> Result<Self> {
        Self::with_types(function, types)
    }

    /// As [`from_fn`](Self::from_fn), but `None` for a null pointer.
    ///
    /// # Safety
    /// As for [`from_fn`](Self::from_fn).
    pub unsafe fn from_nullable(function: Option<NativeFn>, types: &[&str]) -> Result<Option<Self>> {
        function.map(|function| Self::with_types(function, types)).transpose()
    }

    /// The script vouches for the address, as it does for its kernels: both are native code.
    pub(crate) fn from_script_address(address: usize, types: &[&str]) -> Result<Option<Self>> {
        // SAFETY: an optional function pointer is an address with 0 for `None`; for the rest, see above.
        unsafe { Self::from_nullable(std::mem::transmute::<usize, Option<NativeFn>>(address), types) }
    }

    /// The script vouches for the library, as it does for its kernels: both are native code.
    pub(crate) fn from_script_library(path: &Path, symbol: &str, types: &[&str]) -> Result<Self> {
        // SAFETY: see above.
        let library = unsafe { libloading::Library::new(path) }
            .map_err(|cause| Error::invalid(format!("cannot load the library {}", path.display())).with_cause(cause))?;
        // It is never unloaded: its addresses are plain numbers to a script, which can outlive any owner.
        let library = std::mem::ManuallyDrop::new(library);
        // SAFETY: see above.
        let function = unsafe { library.get::<NativeFn>(symbol) }.map(|symbol| *symbol).map_err(|_| {
            Error::invalid(format!("{} has no function '{symbol}'", path.display()))
                .with_note("it must be exported, and in C++ declared extern \"C\"")
        })?;
        Self::with_types(function, types)
    }

    fn with_types(function: NativeFn, types: &[&str]) -> Result<Self> {
        let (mut members, mut size) = (Vec::new(), 0usize);
        for &spelling in types {
            let (name, pointer) = spelling.trim().strip_suffix('*').map_or((spelling, false), |name| (name, true));
            let (name, read_only) = name.trim().strip_prefix("const ").map_or((name, false), |name| (name, true));
            let ty = if pointer && name.trim() == "void" { None } else { Some(Type::parse(name.trim())?) };
            // Like the `cl_float4` of the OpenCL headers, each type is aligned to its size.
            let bytes = ty.as_ref().filter(|_| !pointer).map_or(size_of::<usize>(), Type::size);
            let offset = size.next_multiple_of(bytes);
            size = offset + bytes;
            members.push(Member { spelling: spelling.into(), ty, pointer, read_only, offset });
        }
        Ok(Self(Native::C(Arc::new(CFunction { function, members, size }))))
    }

    /// The C function's address; 0 for a closure.
    pub fn address(&self) -> usize {
        match &self.0 {
            Native::Closure(_) => 0,
            Native::C(c) => c.function as usize,
        }
    }

    /// Runs it now, on this thread.
    pub fn invoke(&self, args: &mut [Arg<'_>]) -> Result<Value> {
        match &self.0 {
            Native::Closure(closure) => {
                refuse_overlaps(args)?;
                match catch_unwind(AssertUnwindSafe(|| closure(args))) {
                    Ok(result) => result.map_err(|error| match error.chain().count() {
                        1 => error.downcast::<Error>().unwrap_or_else(|other| Error::new(other.to_string())),
                        _ => Error::copy_of(error.as_ref()),
                    }),
                    Err(payload) => Err(Error::from_panic(&*payload)),
                }
            }
            Native::C(c) => {
                #[derive(Clone)]
                #[repr(C, align(128))]
                struct Aligned([u8; 128]);
                let packed = c.pack(args)?;
                let mut block = vec![Aligned([0; 128]); packed.len() / 128 + 1];
                // SAFETY: the block is larger than `packed`; whoever made this kernel vouched for the function.
                unsafe {
                    block.as_mut_ptr().cast::<u8>().copy_from(packed.as_ptr(), packed.len());
                    (c.function)(block.as_mut_ptr().cast());
                }
                for arg in args {
                    if let Arg::View(view) = arg {
                        view.mark_written();
                    }
                }
                Ok(Value::Nil)
            }
        }
    }

    /// Checks arguments against a C function's types, without looking at the views' memory.
    pub(crate) fn check(&self, args: &[Arg<'_>]) -> Result<()> {
        match &self.0 {
            Native::Closure(_) => Ok(()),
            Native::C(c) => c.pack(args).map(drop),
        }
    }

    /// Whether the argument at `index` is declared as a pointer to `const`.
    pub(crate) fn only_reads(&self, index: usize) -> bool {
        matches!(&self.0, Native::C(c) if c.members.get(index).is_some_and(|member| member.read_only))
    }

    fn identity(&self) -> usize {
        match &self.0 {
            Native::Closure(closure) => Arc::as_ptr(closure).addr(),
            Native::C(_) => self.address(),
        }
    }
}

/// Rust code may not hold a slice that another can write to.
fn refuse_overlaps(args: &[Arg<'_>]) -> Result<()> {
    let views: Vec<(usize, &View<'_>)> =
        (1..).zip(args).filter_map(|(n, arg)| if let Arg::View(view) = arg { Some((n, view)) } else { None }).collect();
    for (i, (m, a)) in views.iter().enumerate() {
        if let Some((n, _)) = views[i + 1..].iter().find(|(_, b)| a.conflicts_with(b)) {
            let message =
                format!("arguments {m} and {n} share memory, which a Rust kernel allows only if both are cl.const");
            return Err(Error::coded(code::MEM_COPY_OVERLAP, message));
        }
    }
    Ok(())
}

impl CFunction {
    fn pack(&self, args: &[Arg<'_>]) -> Result<Vec<u8>> {
        let signature = || {
            let types: Vec<_> = self.members.iter().map(|member| member.spelling.as_str()).collect();
            format!("its types are ({})", types.join(", "))
        };
        if args.len() != self.members.len() {
            let message = format!("the function takes {}, not {}", counted(self.members.len(), "argument"), args.len());
            return Err(Error::coded(code::INVALID_KERNEL_ARGS, message).with_note(signature()));
        }
        let mut block = vec![0; self.size];
        for (index, (member, arg)) in self.members.iter().zip(args).enumerate() {
            let out = &mut block[member.offset..];
            let got = |what: String| Err(Error::new(format!("expected {}, got {what}", member.spelling)));
            let packed = match (arg, &member.ty) {
                (Arg::Value(value), Some(ty)) if !member.pointer => encode(ty, &value, out),
                (Arg::Value(Value::Nil), _) => Ok(()),
                (Arg::Value(value), _) => got(crate::data::Source::describe(&value)),
                (Arg::View(view), ty) if member.pointer && ty.as_ref().is_none_or(|ty| view.ty.fits_pointer_to(ty)) => {
                    out[..size_of::<usize>()].copy_from_slice(&(view.pointer as usize).to_ne_bytes());
                    Ok(())
                }
                (Arg::View(view), _) => got(format!("a buffer of {}", view.ty)),
            };
            packed.map_err(|error| {
                let error = error.within(format_args!("argument {}", index + 1));
                error.with_code(code::INVALID_ARG_VALUE).with_note(signature())
            })?;
        }
        Ok(block)
    }
}

/// What to do once the driver has freed some memory. Clones share it, and it is freed with the last of them;
/// a pending call holds one.
#[derive(Clone)]
pub struct MemDestructor(Destructor);

#[derive(Clone)]
enum Destructor {
    Closure(Arc<dyn Fn(*mut c_void, *mut c_void) + Send + Sync>),
    C(DestructorFn),
}

impl MemDestructor {
    /// From a closure of the `cl_mem`, which is by then only a number, and the user data.
    pub fn new(closure: impl Fn(*mut c_void, *mut c_void) + Send + Sync + 'static) -> Self {
        Self(Destructor::Closure(Arc::new(closure)))
    }

    /// From a C function.
    ///
    /// # Safety
    /// The function must be sound to call, on any thread, with any arguments that it is later given.
    pub unsafe fn from_fn(function: DestructorFn) -> Self {
        Self(Destructor::C(function))
    }

    /// As [`from_fn`](Self::from_fn), but `None` for a null pointer.
    ///
    /// # Safety
    /// As for [`from_fn`](Self::from_fn).
    pub unsafe fn from_nullable(function: Option<DestructorFn>) -> Option<Self> {
        function.map(|function| Self(Destructor::C(function)))
    }

    /// The script vouches for the address, as it does for its kernels: both are native code.
    pub(crate) fn from_script_address(address: usize) -> Option<Self> {
        // SAFETY: an optional function pointer is an address with 0 for `None`; for the rest, see above.
        unsafe { Self::from_nullable(std::mem::transmute::<usize, Option<DestructorFn>>(address)) }
    }

    /// The C function's address; 0 for a closure.
    pub fn address(&self) -> usize {
        match self.0 {
            Destructor::Closure(_) => 0,
            Destructor::C(function) => function as usize,
        }
    }

    /// Runs it now, on this thread. A closure's panic becomes the error.
    #[allow(clippy::not_unsafe_ptr_arg_deref, reason = "whoever made it vouched for any arguments")]
    pub fn invoke(&self, mem: *mut c_void, user_data: *mut c_void) -> Result<()> {
        match &self.0 {
            Destructor::Closure(closure) => catch_unwind(AssertUnwindSafe(|| closure(mem, user_data)))
                .map_err(|payload| Error::from_panic(&*payload)),
            Destructor::C(function) => {
                // SAFETY: see `from_fn`.
                unsafe { function(mem, user_data) };
                Ok(())
            }
        }
    }

    fn identity(&self) -> usize {
        match &self.0 {
            Destructor::Closure(closure) => Arc::as_ptr(closure).addr(),
            Destructor::C(_) => self.address(),
        }
    }
}

/// Two are equal if they are the same C function, or clones of one closure.
macro_rules! by_identity {
    ($name:ident) => {
        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.identity() == other.identity()
            }
        }

        impl Eq for $name {}

        impl Hash for $name {
            fn hash<H: Hasher>(&self, state: &mut H) {
                self.identity().hash(state);
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let kind = if self.address() == 0 { "closure " } else { "" };
                write!(f, "{}({kind}{:#x})", stringify!($name), self.identity())
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    };
}
by_identity!(NativeKernel);
by_identity!(MemDestructor);
