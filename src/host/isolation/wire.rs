//! How messages travel: each is a mark for every segment that comes with it, then a mark, a length and MessagePack.

use std::{
    io::{self, Read, Write},
    sync::Arc,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    data::Bytes,
    system::{Segment, Stream},
};

/// Fewer bytes than this are quicker sent than shared.
pub const LEAST_SHARED: usize = 64 << 10;
const MESSAGE_MARK: u8 = b'm';
const SEGMENT_MARK: u8 = b's';

/// The segments that travel with one message.
#[derive(Default)]
pub struct Attachments(Vec<Arc<Segment>>);

/// Bytes in a message.
#[derive(Serialize, Deserialize)]
pub enum Blob {
    Inline(#[serde(with = "serde_bytes")] Vec<u8>),
    /// The whole of the attachment with this index.
    Attached(usize),
}

/// An error that ends the talk, and is not that the other side has gone.
pub fn breakdown(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}

pub fn garbled() -> io::Error {
    breakdown("a message is garbled")
}

impl Attachments {
    /// Gives its index.
    pub fn attach(&mut self, segment: Arc<Segment>) -> usize {
        self.0.push(segment);
        self.0.len() - 1
    }

    pub fn get(&self, index: usize) -> io::Result<Arc<Segment>> {
        self.0.get(index).cloned().ok_or_else(garbled)
    }

    /// A copy of the bytes, in shared memory if they are many.
    pub fn pack(&mut self, bytes: &[u8]) -> Blob {
        match (bytes.len() >= LEAST_SHARED).then(|| Segment::with_contents(bytes)) {
            Some(Ok(segment)) => Blob::Attached(self.attach(segment.into())),
            _ => Blob::Inline(bytes.into()),
        }
    }

    pub fn unpack(&self, blob: Blob) -> io::Result<Bytes> {
        match blob {
            Blob::Inline(bytes) => Ok(Bytes::Own(bytes)),
            Blob::Attached(index) => Ok(Bytes::Foreign(self.get(index)?)),
        }
    }
}

/// Only one thread at a time may send on a stream.
pub fn send(mut stream: &Stream, message: &impl Serialize, attachments: &Attachments) -> io::Result<()> {
    let mut bytes = vec![MESSAGE_MARK; 9];
    let written = rmp_serde::encode::write_named(&mut bytes, message);
    written.map_err(breakdown)?;
    let length = bytes.len() as u64 - 9;
    bytes[1..9].copy_from_slice(&length.to_le_bytes());
    attachments.0.iter().try_for_each(|segment| send_segment(stream, segment))?;
    stream.write_all(&bytes)
}

pub fn receive<T: DeserializeOwned>(mut stream: &Stream) -> io::Result<(T, Attachments)> {
    let mut attachments = Attachments::default();
    while let Some(segment) = receive_mark(stream)? {
        attachments.attach(segment.into());
    }
    let mut length = [0; 8];
    stream.read_exact(&mut length)?;
    // The room grows with what arrives, so a garbled length takes no memory.
    let (length, mut bytes) = (u64::from_le_bytes(length), Vec::new());
    bytes.reserve(length.min(LEAST_SHARED as u64) as usize);
    if stream.take(length).read_to_end(&mut bytes)? as u64 != length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let message = rmp_serde::from_slice(&bytes).map_err(breakdown)?;
    Ok((message, attachments))
}

#[cfg(unix)]
fn send_segment(stream: &Stream, segment: &Segment) -> io::Result<()> {
    use std::{mem::MaybeUninit, os::fd::AsFd};

    use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};

    // A C program does not ignore SIGPIPE. On Apple's systems, the socket itself is set not to raise it.
    #[cfg(target_vendor = "apple")]
    let flags = SendFlags::empty();
    #[cfg(not(target_vendor = "apple"))]
    let flags = SendFlags::NOSIGNAL;
    let file = segment.take_file().ok_or_else(garbled)?;
    let (files, mut space) = ([file.as_fd()], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&files));
    rustix::io::retry_on_intr(|| sendmsg(stream, &[io::IoSlice::new(&[SEGMENT_MARK])], &mut control, flags))?;
    Ok(())
}

/// The segment that comes with the next mark, or `None` for the mark of a message.
#[cfg(unix)]
fn receive_mark(stream: &Stream) -> io::Result<Option<Segment>> {
    use std::mem::MaybeUninit;

    use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};

    let (mut mark, mut space) = ([0], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let receive = || recvmsg(stream, &mut [io::IoSliceMut::new(&mut mark)], &mut control, RecvFlags::empty());
    if rustix::io::retry_on_intr(receive)?.bytes == 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let file = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut files) => files.next(),
        _ => None,
    });
    match file {
        Some(file) => Segment::open(file).map(Some).map_err(breakdown),
        None => (mark == [MESSAGE_MARK]).then_some(None).ok_or_else(garbled),
    }
}

#[cfg(windows)]
fn send_segment(mut stream: &Stream, segment: &Segment) -> io::Result<()> {
    stream.write_all(&[SEGMENT_MARK])?;
    stream.send_segment(segment)
}

#[cfg(windows)]
fn receive_mark(mut stream: &Stream) -> io::Result<Option<Segment>> {
    let mut mark = [0];
    stream.read_exact(&mut mark)?;
    match mark {
        [SEGMENT_MARK] => stream.receive_segment().map(Some),
        [MESSAGE_MARK] => Ok(None),
        _ => Err(garbled()),
    }
}
