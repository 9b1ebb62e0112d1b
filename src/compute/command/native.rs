//! Native kernels: host code, and a call of it with arguments that have been checked.

use std::{
    cell::RefCell,
    panic::{AssertUnwindSafe, catch_unwind},
    rc::Rc,
    sync::{Arc, atomic::AtomicBool},
};

use crate::{
    compute::memory::Memory,
    data::{Graph, Node, Shape, Type},
    driver::{Arg, NativeKernel, View, Window},
    error::{Error, Location, Result, code},
};

/// Code in a script's language that can run on any thread.
pub trait ScriptFunction: Send + Sync {
    /// The objects of `args` are indices into `views`.
    fn run(&self, args: &Graph<usize>, views: Vec<View<'_>>) -> Result<Graph<()>>;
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
}

/// One call of a native kernel. It holds nothing of the script's thread, so it can run on any other.
pub struct NativeCall {
    body: NativeBody,
    args: Graph<usize>,
    views: Vec<ViewPlace>,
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
            let is_only_read = |(position, arg): (usize, &Node)| match &native.body {
                NativeBody::Foreign(kernel) => *arg != Node::Object(index) || kernel.only_reads(position),
                NativeBody::Script(_) => false,
            };
            *is_writable &= !memory.is_read_only() && !args.roots.iter().enumerate().all(is_only_read);
        }
        let spans = merge_overlaps(&buffers);
        let place_view = |BufferArgument { memory, is_writable }: &BufferArgument| {
            let span = spans.iter().position(|(span, _)| span.overlaps(memory));
            let offset = span.map_or(0, |span| memory.offset() - spans[span].0.offset());
            ViewPlace { span, offset, ty: memory.ty().clone(), shape: memory.shape(), is_writable: *is_writable }
        };
        let views: Vec<ViewPlace> = buffers.iter().map(place_view).collect();

        let mut indices = 0..;
        let args = args.with_objects(|_| Ok(indices.next().unwrap_or_default()))?;
        if let NativeBody::Foreign(kernel) = &native.body {
            let stand_in = |index: usize| Window::empty().view(0, views[index].ty.clone(), 0.into(), false);
            foreign_args(&args, stand_in).and_then(|args| kernel.check(&args)).map_err(blame)?;
        }
        let name = (!native.is_the_hosts).then(|| name.to_string());
        Ok((Self { body: native.body.clone(), args, views, name, place }, spans))
    }

    /// Runs the kernel on this thread, given a window on each span.
    pub fn run(&self, windows: &[Window<'_>]) -> Result<Graph<()>> {
        let view = |place: &ViewPlace| {
            let window = place.span.map_or(Window::empty(), |span| windows[span]);
            window.view(place.offset, place.ty.clone(), place.shape, place.is_writable)
        };
        let result = catch_unwind(AssertUnwindSafe(|| match &self.body {
            NativeBody::Script(function) => function.run(&self.args, self.views.iter().map(view).collect()),
            NativeBody::Foreign(kernel) => {
                Ok(Graph::of(&kernel.invoke(&mut foreign_args(&self.args, |index| view(&self.views[index]))?)?))
            }
        }));
        result.unwrap_or_else(|payload| Err(Error::from_panic(&*payload))).map_err(|cause| self.explain(cause))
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
            None => spans.push(((**memory).clone(), *is_writable)),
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
