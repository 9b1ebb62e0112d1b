//! How outputs get from the script's process to the server: a loopback connection of their own, because stdout is the
//! user's and the driver writes to stderr.
//!
//! A batch is a line of JSON and then its arrays' bytes. Each holds the latest versions, and those between are skipped.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, TcpStream},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Context;
use clhost::{Array, Output, OutputData, Shape, Type, Value};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::board::Board;

/// The frame rate is a mean over this long.
const RATE_WINDOW: Duration = Duration::from_millis(500);

#[derive(Clone, Serialize, Deserialize)]
pub struct Address {
    pub(super) port: u16,
    pub(super) secret: String,
}

/// How the script stands as a batch is sent.
#[derive(Serialize, Deserialize)]
pub struct State {
    /// The index of the next frame.
    pub frame: u64,
    pub is_moving: bool,
    /// The outputs that the running version has published, if one is running. The rest are left from earlier ones.
    pub current: Option<BTreeSet<String>>,
}

#[derive(Deserialize)]
struct Batch {
    state: State,
    outputs: Vec<Entry>,
}

/// An output, with the type and extents of the array that follows in place of its data, if it has one.
type Entry = (Output, Option<(Type, Vec<usize>)>);

/// The end in the script's process.
pub struct Sender {
    stream: TcpStream,
    sent: BTreeMap<String, u64>,
}

impl Sender {
    pub fn connect(Address { port, secret }: &Address) -> io::Result<Self> {
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, *port))?;
        stream.set_nodelay(true)?;
        stream.write_all(format!("GET /{secret}/ HTTP/1.1\r\nHost: localhost\r\n\r\n").as_bytes())?;
        // The server has then read the request, and nothing beyond it.
        stream.read_exact(&mut [0])?;
        Ok(Self { stream, sent: BTreeMap::new() })
    }

    /// Sends those of `outputs` that are new.
    pub fn send(&mut self, mut outputs: Vec<Arc<Output>>, state: State) -> io::Result<()> {
        outputs.retain(|output| self.sent.insert(output.name.clone(), output.version) != Some(output.version));
        let hollow = OutputData::Value(Value::Nil);
        let entry = |output: &Arc<Output>| {
            let Output { name, version, data, options, .. } = &**output;
            let layout = output.array().map(|array| (array.ty(), array.shape().extents().to_vec()));
            let data = if layout.is_some() { &hollow } else { data };
            json!([{ "name": name, "version": version, "data": data, "options": options }, layout])
        };
        let entries: Vec<_> = outputs.iter().map(entry).collect();
        let batch = json!({ "state": state, "outputs": entries });
        self.stream.write_all(format!("{batch}\n").as_bytes())?;
        outputs.iter().filter_map(|output| output.array()).try_for_each(|array| self.stream.write_all(array.bytes()))
    }
}

/// Posts what comes from one process, until it ends. A batch that is cut short is dropped whole.
pub(super) fn receive(mut stream: TcpStream, board: &Board) -> io::Result<()> {
    stream.write_all(b"\n")?;
    let (mut reader, mut line, mut clock) = (BufReader::new(stream), String::new(), Clock::default());
    while reader.read_line(&mut line)? > 0 && line.ends_with('\n') {
        match read_batch(&line, &mut reader) {
            Ok((outputs, state)) => {
                if !outputs.is_empty() {
                    board.publish(outputs);
                }
                state.current.inspect(|current| board.post("current", current));
                clock.tick(state.frame, state.is_moving, board);
            }
            Err(error) if error.is::<io::Error>() => break,
            Err(error) => {
                board.log("warning", &format!("warning: the preview has lost the outputs: {error:#}"));
                break;
            }
        }
        line.clear();
    }
    Ok(())
}

fn read_batch(line: &str, reader: &mut impl Read) -> anyhow::Result<(Vec<Output>, State)> {
    let Batch { state, outputs } = serde_json::from_str(line)?;
    let mut fill = |(mut output, layout): Entry| {
        if let Some((ty, extents)) = layout {
            let shape = Shape::new(&extents)?;
            let size = shape.count().checked_mul(ty.size());
            let mut bytes = size
                .and_then(|size| bytemuck::allocation::try_zeroed_vec(size).ok())
                .with_context(|| format!("there is no memory for '{}'", output.name))?;
            reader.read_exact(&mut bytes)?;
            output.data = OutputData::Array(Array::from_bytes(ty, shape, bytes)?);
        }
        anyhow::Ok(output)
    };
    Ok((outputs.into_iter().map(&mut fill).collect::<Result<_, _>>()?, state))
}

/// The script's own frame rate, whatever a page manages to draw.
#[derive(Default)]
struct Clock {
    since: Option<(Instant, u64)>,
}

impl Clock {
    fn tick(&mut self, frame: u64, is_moving: bool, board: &Board) {
        let rate = match self.since.filter(|&(_, first)| is_moving && first <= frame) {
            Some((start, first)) if start.elapsed() < RATE_WINDOW || frame == first => return,
            Some((start, first)) => Some((frame - first) as f64 / start.elapsed().as_secs_f64()),
            None => None,
        };
        self.since = is_moving.then(|| (Instant::now(), frame));
        board.post("clock", &json!({ "frame": frame, "rate": rate }));
    }
}
