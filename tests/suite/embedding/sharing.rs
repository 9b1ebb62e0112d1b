//! A tool's own context, with memory and events passing both ways. The tool's side is plain `opencl3`.
#![allow(unsafe_code)]

use std::{
    ffi::c_void,
    ptr,
    sync::{Arc, Mutex},
};

use clhost::{Command, Delivery, DeviceArray, ErrorKind, Event, Host, MemDestructor, Scalar, Shape, SharedContext};
use opencl3::{
    command_queue::CommandQueue,
    context::Context,
    device::{CL_DEVICE_TYPE_ALL, Device},
    event, memory,
    memory::{Buffer, ClMem},
};

use super::{DT, edit, failure, in_memory, outcome, printed, rest, value};
use crate::support::{device, eventually, lacks, lacks_speed_and_threads};

struct Tool {
    queue: CommandQueue,
    context: Context,
    /// The user data of each input that the host has let go of.
    returned: Arc<Mutex<Vec<usize>>>,
}

impl Tool {
    fn new() -> Self {
        let name = &device().name;
        let platforms = opencl3::platform::get_platforms().unwrap();
        let mut all =
            platforms.iter().flat_map(|platform| platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default());
        let id = all.find(|&id| Device::new(id).name().unwrap().trim() == name).unwrap();
        let context = Context::from_device(&Device::new(id)).unwrap();
        Self { queue: CommandQueue::create_default(&context, 0).unwrap(), context, returned: Arc::default() }
    }

    fn host(&self, script: &str) -> Host {
        // SAFETY: both are alive.
        let context = unsafe { SharedContext::new(self.context.get(), self.context.default_device()) }.unwrap();
        in_memory(script).context(context).delivery(Delivery::OnDevice).build().unwrap()
    }

    fn buffer(&self, data: &[i32]) -> Buffer<i32> {
        // SAFETY: the driver copies `data`, which has this many elements.
        unsafe {
            Buffer::create(&self.context, memory::CL_MEM_COPY_HOST_PTR, data.len(), data.as_ptr().cast_mut().cast())
        }
        .unwrap()
    }

    fn lend(&self, mem: *mut c_void, count: usize, tag: usize) -> DeviceArray {
        let returned = self.returned.clone();
        let note = MemDestructor::new(move |_, tag| returned.lock().unwrap().push(tag as usize));
        // SAFETY: every caller's memory is alive.
        unsafe { DeviceArray::buffer(mem, Scalar::Int.into(), count.into()) }
            .unwrap()
            .on_release(note, tag as *mut c_void)
    }

    fn returned(&self) -> Vec<usize> {
        self.returned.lock().unwrap().clone()
    }

    fn read(&self, array: &DeviceArray) -> Vec<i32> {
        let (mut data, ready) = (vec![0; array.shape().count()], array.event().unwrap().handle().as_ptr());
        let (queue, size, to) = (self.queue.get(), size_of_val(&data[..]), data.as_mut_ptr().cast());
        // SAFETY: the read blocks, `data` has `size` bytes, and `array` keeps its objects alive.
        let done = unsafe { cl3::command_queue::enqueue_read_buffer(queue, array.mem(), 1, 0, size, to, 1, &ready) };
        drop(event::Event::new(done.unwrap()));
        data
    }
}

fn on_device(host: &Host, name: &str) -> DeviceArray {
    host.output(name).unwrap().device_array().unwrap().clone()
}

#[test]
fn both_sides_see_the_same_memory() {
    let tool = Tool::new();
    let mut host = tool.host(
        r#"local given = cl.input("given", { type = "int" })
           local twice = cl.source "kernel void twice(global int *to, global const int *from) { int i = get_global_id(0); to[i] = 2 * from[i]; }"
           local early, late = cl.buffer("int", 3), cl.buffer("int", 3)
           twice.twice(3, early, given)
           local first = early.handle
           cl.native(function(to, from) to[0], to[2] = from[1], from[2] end)(late, given)
           cl.output("early", early) cl.output("late", late) cl.output("given", given) cl.output("part", early:slice(1))
           cl.output("handles", { given.handle, first, late.handle, #cl.devices() })"#,
    );
    let mine = tool.buffer(&[1, 2, 3]);
    host.set_input("given", tool.lend(mine.get(), 3, 1));
    host.run().unwrap();
    let [given, early, late, part] = ["given", "early", "late", "part"].map(|name| on_device(&host, name));
    assert_eq!(value(&host, "handles"), [mine.get() as i64, early.mem() as i64, late.mem() as i64, 1].into());
    assert_eq!(given.mem(), mine.get());
    assert!(host.output("late").unwrap().read_into(&mut [0; 3]).is_err());
    drop(host);
    assert_eq!([&early, &late, &part].map(|array| tool.read(array)), [&[2, 4, 6][..], &[2, 0, 3], &[4, 6]]);
    assert!(tool.returned().is_empty());
    drop(given);
    assert_eq!(tool.returned(), [1]);
}

#[test]
fn what_the_tool_holds_never_changes_through_frames_and_a_failed_edit() {
    if lacks_speed_and_threads() {
        return;
    }
    let script = r#"local add = cl.source("kernel void add(global int *x) { x[0] += 1; }").add
        local state = cl.keep("state", function() return { free = cl.buffer("int", 1), pinned = cl.buffer("int", 1) } end)
        local still, handle = cl.upload("int", { 42 }), state.pinned.handle
        cl.on_frame(function()
          for name, count in pairs(state) do add(1, count) cl.output(name, count) end
          cl.output("still", still)
          assert(state.pinned.handle == handle)
        end)"#;
    let tool = Tool::new();
    let (mut host, mut held) = (tool.host(script), Vec::new());
    for step in 0..12 {
        if step == 6 {
            edit(&host, "main.lua", &format!("{script} add(1, state.free) add(1, state.pinned) error 'no'"));
            host.send(Command::Pause(true));
            failure(&mut host);
            host.send(Command::Pause(false));
        }
        let frame = host.status().frame;
        host.tick(DT);
        rest(&host, frame + 1);
        host.send(Command::Pause(true));
        rest(&host, 0);
        held.push((host.status().frame as i32, ["free", "pinned", "still"].map(|name| on_device(&host, name))));
        host.send(Command::Pause(false));
    }
    for (count, [free, pinned, still]) in &held {
        assert_eq!([free, pinned, still].map(|array| tool.read(array)[0]), [*count, *count, 42]);
        assert_eq!(still.mem(), held[0].1[2].mem());
    }
}

#[test]
fn the_script_waits_for_the_tools_event_and_gives_the_memory_back() {
    if lacks_speed_and_threads() {
        return;
    }
    let tool = Tool::new();
    let mut host = tool.host(
        r#"cl.on_frame(function()
             local x = cl.input "x"
             cl.output("x", cl.stage("first", function(x) return x:get(0) end, x))
           end)"#,
    );
    let mut mine = tool.buffer(&[1]);
    host.set_input("x", tool.lend(mine.get(), 1, 1));
    outcome(&mut host).unwrap();
    assert_eq!((value(&host, "x"), tool.returned()), (1.into(), vec![]));
    host.send(Command::Pause(true));
    rest(&host, 0);

    let gate = event::Event::new(event::create_user_event(tool.context.get()).unwrap());
    // SAFETY: the data is static, and the events are alive.
    let written = unsafe {
        let written = tool.queue.enqueue_write_buffer(&mut mine, 0, 0, &[2], &[gate.get()]).unwrap();
        Event::retain(written.get().into()).unwrap()
    };
    host.set_input("x", tool.lend(mine.get(), 1, 2).after(written.clone()));
    host.send(Command::Step);
    eventually("the first loan to end", || (tool.returned() == [1]).then_some(()));
    assert_eq!((value(&host, "x"), written.is_complete().unwrap(), host.status().busy), (1.into(), false, true));
    event::set_user_event_status(gate.get(), event::CL_COMPLETE).unwrap();
    written.wait().unwrap();
    rest(&host, 0);
    assert_eq!(value(&host, "x"), 2.into());

    // An event that never completes holds up neither the tool nor the host's end.
    let never = event::Event::new(event::create_user_event(tool.context.get()).unwrap());
    // SAFETY: it is alive.
    host.set_input("x", tool.lend(mine.get(), 1, 3).after(unsafe { Event::retain(never.get().into()) }.unwrap()));
    host.send(Command::Step);
    eventually("the second loan to end", || (tool.returned() == [1, 2]).then_some(()));
    drop(host);
    assert_eq!(tool.returned(), [1, 2, 3]);
    event::set_user_event_status(never.get(), event::CL_COMPLETE).unwrap();
}

#[test]
fn memory_of_another_form_is_converted_and_the_wrong_memory_is_refused() {
    let (tool, other) = (Tool::new(), Tool::new());
    let mut host = tool.host("print(cl.input('x', { type = cl.param('type', 'float') }):slice(1):get(0))");
    let mine = tool.buffer(&(0..1024).collect::<Vec<_>>());
    host.set_input("x", tool.lend(mine.get(), 2, 0));
    host.run().unwrap();
    // SAFETY: the part lies in the buffer.
    let part = unsafe { mine.create_sub_buffer(0, 512, 512) }.unwrap();
    host.set_param("type", "int").unwrap();
    host.set_input("x", tool.lend(part.get(), 2, 0));
    host.run().unwrap();
    assert_eq!(printed(&host), "1.0\n513\n");

    host.set_input("x", other.lend(other.buffer(&[1, 2]).get(), 2, 0));
    let error = host.run().unwrap_err();
    assert_eq!((error.message(), error.kind()), ("input 'x': its cl_mem belongs to another context", ErrorKind::Usage));
    // SAFETY: each is null or alive.
    let refusals = unsafe {
        [
            DeviceArray::buffer(mine.get(), Scalar::Int.into(), Shape::new(&[32, 33]).unwrap()).err(),
            DeviceArray::buffer(ptr::null_mut(), Scalar::Int.into(), 1.into()).err(),
            DeviceArray::image(mine.get()).err(),
            SharedContext::new(tool.context.get(), ptr::null_mut()).err(),
            Event::retain(0.into()).err(),
        ]
    };
    assert_eq!(
        refusals.map(|error| error.unwrap().to_string()),
        [
            "32 x 33 of int takes 4224 bytes, but the cl_mem has 4096",
            "the cl_mem is null",
            "the cl_mem is not a 2D or 3D image",
            "the cl_device_id is not one of the context's devices",
            "the cl_event is null",
        ]
    );
}

#[test]
fn an_image_passes_both_ways() {
    let tool = Tool::new();
    if lacks(Device::new(tool.context.default_device()).image_support().unwrap(), "images") {
        return;
    }
    let mut maker =
        tool.host("local image = cl.image('rgba8', { 3, 2 }) image:fill { 1, 2, 3, 4 } cl.output('made', image)");
    maker.run().unwrap();
    let made = on_device(&maker, "made");
    let mut reader = tool.host(
        "local image = cl.input('x', { image = true }) cl.output('handle', image.handle) print(image, image:read()[6][4])",
    );
    // SAFETY: `made` keeps it alive.
    reader.set_input("x", unsafe { DeviceArray::image(made.mem()) }.unwrap());
    reader.run().unwrap();
    assert_eq!(printed(&reader), "image 'x' of rgba8 [3 x 2]\t4\n");
    assert!(made.is_image() && value(&reader, "handle") == (made.mem() as i64).into());
}
