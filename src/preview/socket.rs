//! One page's WebSocket. News goes as JSON when it is posted; an output goes only when the page has ordered it,
//! so a slow page skips versions and none queue up on the way.

use std::{
    collections::BTreeMap,
    io::{self, Read, Write},
    net::{Shutdown, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    task::{Context, Wake, Waker},
    time::{Duration, Instant},
};

use clhost::Remote;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Map, Value as Json};
use tungstenite::{
    Message, WebSocket,
    protocol::{CloseFrame, Role, WebSocketConfig, frame::coding::CloseCode},
};

use super::{
    Request,
    board::{Board, Posts},
    order::{Fetch, Order},
};

const MOST_BYTES: usize = 64 << 10;
/// News is gathered for this long, so that a script that prints in a loop does not swamp the page.
const NEWS_INTERVAL: Duration = Duration::from_millis(15);
const CLOSING: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
#[serde(untagged)]
enum Incoming {
    Order { order: Order },
    Request(Request),
}

/// What an order is for. A page has at most one order for each.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Purpose {
    OnShow,
    Probe,
    Thumbnail(usize),
}

/// Wakes the thread that writes, when a readback has been answered.
struct Bell {
    has_rung: AtomicBool,
    board: Arc<Board>,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.has_rung.store(true, SeqCst);
        self.board.nudge();
    }
}

/// From the thread that reads to the one that writes.
#[derive(Default)]
struct Tray {
    orders: BTreeMap<Purpose, Order>,
    /// A pong, or the close after which nothing is written.
    reply: Option<Message>,
}

/// Only the writing thread may write, or a reply could land in the middle of a packet.
struct ReadOnly<'a>(&'a TcpStream);

impl Read for ReadOnly<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.0.read(bytes)
    }
}

impl Write for ReadOnly<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn serve(stream: &TcpStream, board: &Arc<Board>, host: &Remote, on_request: &dyn Fn(Request)) -> io::Result<()> {
    let tray = Mutex::new(Tray::default());
    std::thread::scope(|scope| {
        std::thread::Builder::new().spawn_scoped(scope, || {
            board.read().pages += 1;
            let _ = write(stream, board, host, &tray);
            board.read().pages -= 1;
            let _ = stream.shutdown(Shutdown::Write);
        })?;
        let close = read(stream, board, &tray, on_request);
        tray.lock().reply = Some(Message::Close(close));
        board.nudge();
        // Unread bytes would reset the connection before the page had the reason.
        let (started, _) = (Instant::now(), stream.set_read_timeout(Some(CLOSING)));
        while started.elapsed() < CLOSING && ReadOnly(stream).read(&mut [0; 4096]).is_ok_and(|count| count > 0) {}
        let _ = stream.shutdown(Shutdown::Both);
        Ok(())
    })
}

/// Gives the reason to close with, if the page is at fault.
fn read(stream: &TcpStream, board: &Board, tray: &Mutex<Tray>, on_request: &dyn Fn(Request)) -> Option<CloseFrame> {
    let config = WebSocketConfig::default().max_message_size(Some(MOST_BYTES)).max_frame_size(Some(MOST_BYTES));
    let mut socket = WebSocket::from_raw_socket(ReadOnly(stream), Role::Server, Some(config));
    let (mut pointer, mut has_keys) = (None, false);
    let fault = loop {
        let incoming = match socket.read() {
            Ok(Message::Text(text)) => serde_json::from_str(&text).ok(),
            Ok(Message::Ping(bytes)) => {
                tray.lock().reply = Some(Message::Pong(bytes));
                board.nudge();
                continue;
            }
            Ok(Message::Pong(_)) => continue,
            Ok(Message::Close(_)) | Err(tungstenite::Error::Io(_)) => break None,
            Err(tungstenite::Error::Capacity(_)) => break Some((CloseCode::Size, "the message is too large")),
            Ok(_) | Err(_) => None,
        };
        match incoming {
            Some(Incoming::Order { order }) => {
                if order.thumbnail && order.index >= board.read().outputs.len() {
                    break Some((CloseCode::Policy, "there is no such output"));
                }
                let purpose = match (order.thumbnail, order.probe) {
                    (true, _) => Purpose::Thumbnail(order.index),
                    (_, true) => Purpose::Probe,
                    _ => Purpose::OnShow,
                };
                tray.lock().orders.insert(purpose, order);
                board.nudge();
            }
            Some(Incoming::Request(request)) => {
                match &request {
                    Request::Mouse(now) => pointer = Some(*now),
                    Request::Keys { down } => has_keys = !down.is_empty(),
                    _ => {}
                }
                on_request(request);
            }
            None => break Some((CloseCode::Policy, "the message is malformed")),
        }
    };
    // A page that has gone holds nothing down.
    pointer.into_iter().for_each(|pointer| on_request(Request::Mouse(pointer.let_go())));
    if has_keys {
        on_request(Request::Keys { down: Default::default() });
    }
    fault.map(|(code, reason)| CloseFrame { code, reason: reason.into() })
}

/// The topics that have changed since a revision, and the lines that have been logged.
fn news(posts: &Posts, since: u64) -> Map<String, Json> {
    let topics = posts.topics.iter().filter(|(_, post)| post.revision > since);
    let mut news: Map<_, _> = topics.map(|(topic, post)| (topic.to_string(), post.item.clone())).collect();
    let lines = posts.log.range(posts.log.partition_point(|line| line.revision <= since)..);
    if lines.len() > 0 {
        news.insert("log".into(), lines.map(|line| line.item.clone()).collect());
    }
    news
}

fn write(stream: &TcpStream, board: &Arc<Board>, host: &Remote, tray: &Mutex<Tray>) -> tungstenite::Result<()> {
    let mut socket = WebSocket::from_raw_socket(stream, Role::Server, None);
    let (mut told, mut next_news) = (0, Instant::now());
    let bell = Arc::new(Bell { has_rung: false.into(), board: board.clone() });
    let (waker, mut fetches) = (Waker::from(bell.clone()), BTreeMap::new());
    loop {
        let mut posts = board.read();
        let (reply, news, orders) = loop {
            let mut tray = tray.lock();
            let is_time = Instant::now() >= next_news;
            let news = if is_time { news(&posts, std::mem::replace(&mut told, posts.revision)) } else { Map::new() };
            let known = tray.orders.extract_if(.., |_, order| order.index < posts.outputs.len());
            let orders: Vec<_> =
                known.map(|(purpose, order)| (purpose, posts.outputs[order.index].clone(), order)).collect();
            if bell.has_rung.swap(false, SeqCst) || tray.reply.is_some() || !news.is_empty() || !orders.is_empty() {
                break (tray.reply.take(), news, orders);
            }
            drop(tray);
            match is_time {
                true => board.changed.wait(&mut posts),
                false => drop(board.changed.wait_until(&mut posts, next_news)),
            }
        };
        drop(posts);
        match reply {
            Some(close @ Message::Close(_)) => return socket.send(close),
            Some(pong) => socket.send(pong)?,
            None => {}
        }
        if !news.is_empty() {
            socket.send(Message::text(Json::Object(news).to_string()))?;
            next_news = Instant::now() + NEWS_INTERVAL;
        }
        // Not under the board's lock: a call to the host may answer any page's readback, and so ring its bell.
        for (purpose, output, order) in orders {
            fetches.insert(purpose, Fetch::begin(order, output, host));
        }
        for purpose in fetches.keys().copied().collect::<Vec<_>>() {
            let poll = |fetch: &mut Fetch| fetch.poll(&mut Context::from_waker(&waker), host);
            if let Some(packet) = fetches.get_mut(&purpose).and_then(poll) {
                fetches.remove(&purpose);
                socket.send(Message::binary(packet))?;
            }
        }
    }
}
