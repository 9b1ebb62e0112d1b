//! Native kernels: host code, and a call of it with arguments that have been checked.

use std::{
    cell::RefCell,
    panic::{AssertUnwindSafe, catch_unwind},
    rc::Rc,
    sync::{Arc, atomic::AtomicBool},
};

use crate::{
    compute::memory::{InputDefault, Memory},
    data::{Graph, Node, Shape, Type},
    driver::{Arg, NativeKernel, View, Window},
    error::{Error, Location, Result, code},
};

/// Code in a script's language that can run on any thread.
pub trait ScriptFunction: Send + Sync {
    /// The objects of `args` are indices into `views`.
    fn run(&self, args: &Graph<usize>, views: &mut [View<'_>]) -> Result<Graph<()>>;
}

#[derive(Clone)]
pub enum NativeBody {
    Script(Arc<dyn ScriptFunction>),
    /// Rust or C.
    Foreign(NativeKernel),
}

pub struct Native {
    body: NativeBody,
    name: RefCell<Rc<str>>,
    /// The host's own steps raise findings, which need no "native kernel failed" before them.
    is_the_hosts: bool,
    /// Whether its last queued call took next to no time.
    pub(super) was_brief: Arc<AtomicBool>,
}

impl Native {
    pub fn new(body: NativeBody, name: &str) -> Self {
        Self { body, name: RefCell::new(name.into()), is_the_hosts: false, was_brief: Arc::default() }
    }

    /// A step that the host queues by itself.
    pub(in crate::compute) fn of_host(kernel: NativeKernel, name: &str) -> Self {
        Self { is_the_hosts: true, ..Self::new(NativeBody::Foreign(kernel), name) }
    }

    pub fn body(&self) -> &NativeBody {
        &self.body
    }

    pub fn name(&self) -> Rc<str> {
        self.name.borrow().clone()
    }

    /// Whether it is a C function that takes the buffer with this index among `args` only as a pointer to `const`.
    fn promises_to_only_read(&self, args: &[Node], buffer: usize) -> bool {
        let NativeBody::Foreign(kernel) = &self.body else { return false };
        args.iter().enumerate().all(|(position, arg)| *arg != Node::Object(buffer) || kernel.only_reads(position))
    }

    /// Whether it gets bare pointers, through which nothing can stop it from writing.
    fn is_c_function(&self) -> bool {
        matches!(&self.body, NativeBody::Foreign(kernel) if kernel.address() != 0)
    }

    pub fn rename(&self, name: Rc<str>) {
        self.name.replace(name);
    }
}

/// A buffer among a native kernel's arguments.
#[derive(Clone)]
pub struct BufferArgument {
    memory: Rc<Memory>,
    is_writable: bool,
}

impl BufferArgument {
    pub fn writable(memory: Rc<Memory>) -> Self {
        Self { memory, is_writable: true }
    }

    pub fn constant(memory: Rc<Memory>) -> Self {
        Self { memory, is_writable: false }
    }

    pub fn memory(&self) -> &Memory {
        &self.memory
    }
}

/// Where the view of one buffer lies in the spans that a call is lent.
struct ViewPlace {
    /// `None` for an empty buffer.
    span: Option<usize>,
    offset: usize,
    ty: Type,
    shape: Shape,
    is_writable: bool,
    /// Whether the kernel writes is known only once it has run, so this warning is not left to the gate.
    input_default: Option<Arc<InputDefault>>,
}

/// One call of a native kernel. It holds nothing of the script's thread, so it can run on any other.
pub struct NativeCall {
    body: NativeBody,
    args: Graph<usize>,
    views: Vec<ViewPlace>,
    /// For each span, whether the kernel gets a private copy of it.
    is_copied: Vec<bool>,
    /// For its errors, unless it is the host's.
    name: Option<String>,
    place: Option<Location>,
}

impl NativeCall {
    /// Checks the arguments of a call that the script makes at `place`. Also gives the spans of memory that it must
    /// be lent, each writable or not. They are not empty and do not overlap.
    pub fn new(
        native: &Native,
        args: &Graph<BufferArgument>,
        place: Option<Location>,
    ) -> Result<(Self, Vec<(Memory, bool)>)> {
        let name = native.name();
        let blame = |error: Error| error.within(format_args!("native kernel '{name}'"));
        let mut buffers = args.objects.clone();
        for (index, BufferArgument { memory, is_writable }) in buffers.iter_mut().enumerate() {
            if memory.format().is_some() {
                let error = Error::coded(code::INVALID_MEM_OBJECT, format!("it takes buffers, not an {memory}"));
                return Err(blame(error.with_note("buffer:copy_from(image) gives the pixels as a buffer")));
            }
            *is_writable &= !memory.is_read_only() && !native.promises_to_only_read(&args.roots, index);
        }
        let spans = merge_overlaps(&buffers);
        let place_view = |BufferArgument { memory, is_writable }: &BufferArgument| {
            let span = spans.iter().position(|(span, _)| span.overlaps(memory));
            let offset = span.map_or(0, |span| memory.offset() - spans[span].0.offset());
            let (ty, input_default) = (memory.ty().clone(), memory.input_default().cloned());
            ViewPlace { span, offset, ty, shape: memory.shape(), is_writable: *is_writable, input_default }
        };
        let views: Vec<ViewPlace> = buffers.iter().map(place_view).collect();

        // A C function may write to what it is lent for reading. It gets a copy unless its types promise otherwise,
        // and even then if a broken promise would reach the contents of another allocation.
        let needs_copy = |(index, (span, is_writable)): (usize, &(Memory, bool))| {
            let mut buffers_in_span = (0..views.len()).filter(|&buffer| views[buffer].span == Some(index));
            let is_promised = buffers_in_span.all(|buffer| native.promises_to_only_read(&args.roots, buffer));
            native.is_c_function() && !is_writable && (!is_promised || span.allocation().is_shared())
        };
        let is_copied = spans.iter().enumerate().map(needs_copy).collect();

        let mut indices = 0..;
        let args = args.with_objects(|_| Ok(indices.next().unwrap_or_default()))?;
        if let NativeBody::Foreign(kernel) = &native.body {
            let stand_in = |index: usize| Window::empty().view(0, views[index].ty.clone(), 0.into(), false);
            foreign_args(&args, stand_in).and_then(|args| kernel.check(&args)).map_err(blame)?;
        }
        let name = (!native.is_the_hosts).then(|| name.to_string());
        Ok((Self { body: native.body.clone(), args, views, is_copied, name, place }, spans))
    }

    /// Runs the kernel on this thread, given a window on each span.
    pub fn run(&self, windows: &[Window<'_>]) -> Result<Graph<()>> {
        let run = || Window::with_copies(windows, &self.is_copied, |windows| self.run_on(windows))?;
        let result = catch_unwind(AssertUnwindSafe(run));
        result.unwrap_or_else(|payload| Err(Error::from_panic(&*payload))).map_err(|cause| self.explain(cause))
    }

    fn run_on(&self, windows: &[Window<'_>]) -> Result<Graph<()>> {
        let view = |place: &ViewPlace| {
            let window = place.span.map_or(Window::empty(), |span| windows[span]);
            window.view(place.offset, place.ty.clone(), place.shape, place.is_writable)
        };
        match &self.body {
            NativeBody::Script(function) => {
                let mut views: Vec<_> = self.views.iter().map(view).collect();
                let results = function.run(&self.args, &mut views);
                for (index, view) in views.iter().enumerate() {
                    self.note_use(index, view);
                }
                results
            }
            NativeBody::Foreign(kernel) => {
                let mut args = foreign_args(&self.args, |index| view(&self.views[index]))?;
                let result = kernel.invoke(&mut args);
                for (node, arg) in self.args.roots.iter().zip(&args) {
                    if let (Node::Object(index), Arg::View(view)) = (node, arg) {
                        self.note_use(self.args.objects[*index], view);
                    }
                }
                Ok(Graph::of(&result?))
            }
        }
    }

    /// Looks at the view with this index after the kernel has had it.
    fn note_use(&self, index: usize, view: &View<'_>) {
        if let Some(default) = self.views[index].input_default.as_ref().filter(|_| view.was_written()) {
            default.note_write(|| self.place.clone());
        }
    }

    fn explain(&self, cause: Error) -> Error {
        let Some(name) = &self.name else { return cause.at(self.place.clone()) };
        let error = Error::new(format!("native kernel '{name}' failed: {}", cause.message()));
        let error = if let Some(code) = cause.code() { error.with_code(code) } else { error };
        error.with_cause(cause).at(self.place.clone())
    }
}

/// The spans that cover the buffers. One is writable if any buffer in it is.
fn merge_overlaps(buffers: &[BufferArgument]) -> Vec<(Memory, bool)> {
    let mut ordered: Vec<_> = buffers.iter().filter(|buffer| buffer.memory.bytes() > 0).collect();
    ordered.sort_by_key(|buffer| (buffer.memory.allocation_id(), buffer.memory.offset()));
    let mut spans: Vec<(Memory, bool)> = Vec::new();
    for BufferArgument { memory, is_writable } in ordered {
        match spans.last_mut().filter(|(span, _)| span.overlaps(memory)) {
            Some((span, span_is_writable)) => {
                *span = span.span(span.offset(), span.bytes().max(memory.offset() + memory.bytes() - span.offset()));
                *span_is_writable |= is_writable;
            }
            None => spans.push((memory.as_input_default(None), *is_writable)),
        }
    }
    spans
}

fn foreign_args<'a>(args: &Graph<usize>, view: impl Fn(usize) -> View<'a>) -> Result<Vec<Arg<'a>>> {
    let convert = |node: &Node| match node {
        Node::Object(index) => Ok(Arg::View(view(args.objects[*index]))),
        plain => args.tree(plain).map(Arg::Value),
    };
    args.roots.iter().map(convert).collect()
}
