//! The listener, who may talk to it, and its routes.
//!
//! Loopback keeps other machines out, the token in every path other users of this one, and the checks of Host and
//! Origin the web pages that the user's own browser is showing.

use std::{
    io::{self, Write},
    net::{Ipv4Addr, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use anyhow::Context;
use clhost::Remote;

use super::{
    Request,
    board::Board,
    downloads::Downloads,
    http::{self, Get, Refusal},
    socket,
};

const MOST_CONNECTIONS: usize = 128;

macro_rules! page {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("page/", $name)))),*] };
}

const PAGE: &[(&str, &str)] = page![
    "index.html",
    "icon.svg",
    "panel.css",
    "style.css",
    "viewer.css",
    "camera.js",
    "colors.js",
    "command.js",
    "compressed.js",
    "controls.js",
    "data.js",
    "dom.js",
    "encoding.js",
    "input.js",
    "findings.js",
    "flaws.js",
    "inspector.css",
    "inspector.js",
    "keys.js",
    "launches.js",
    "rewind.js",
    "level.js",
    "link.js",
    "look.js",
    "main.js",
    "mesh.js",
    "numbers.js",
    "orbit.js",
    "params.js",
    "picture.js",
    "plot.js",
    "points.js",
    "presets.js",
    "readout.js",
    "saved.js",
    "shape.js",
    "solid-controls.js",
    "solid.js",
    "status.js",
    "strip.js",
    "tint.js",
    "toolbar.js",
    "viewer.js",
    "webgl.js",
];

pub struct Server {
    pub port: u16,
    token: String,
    board: Arc<Board>,
    host: Remote,
    connections: AtomicUsize,
    on_request: Box<dyn Fn(Request) + Send + Sync>,
}

/// Counts as one of the server's connections until it is dropped.
struct Connection(Arc<Server>);

impl Connection {
    fn new(server: Arc<Server>) -> Self {
        server.connections.fetch_add(1, SeqCst);
        Self(server)
    }

    fn serve(self, stream: TcpStream) -> io::Result<()> {
        self.0.serve(stream)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.0.connections.fetch_sub(1, SeqCst);
    }
}

enum Route {
    /// With the key of its handshake.
    Socket(String),
    /// A media type, and the contents.
    File(&'static str, Vec<u8>),
}

fn secret() -> anyhow::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| anyhow::anyhow!("cannot make a token for the preview: {error}"))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

/// Hashes compare in constant time.
fn is_same_secret(given: &str, secret: &str) -> bool {
    blake3::hash(given.as_bytes()) == blake3::hash(secret.as_bytes())
}

/// With any port, since a tunnel's end may have another.
fn is_loopback(host: &str) -> bool {
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    ["127.0.0.1", "localhost", "[::1]"].iter().any(|ours| name.eq_ignore_ascii_case(ours))
}

impl Server {
    pub fn start(
        port: u16,
        board: Arc<Board>,
        host: Remote,
        on_request: Box<dyn Fn(Request) + Send + Sync>,
    ) -> anyhow::Result<Arc<Self>> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .with_context(|| format!("the preview cannot listen on port {port} (--port chooses another)"))?;
        let port = listener.local_addr()?.port();
        let server = Arc::new(Self { port, token: secret()?, board, host, connections: 0.into(), on_request });
        let shared = server.clone();
        std::thread::spawn(move || shared.accept(&listener));
        Ok(server)
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/{}/", self.port, self.token)
    }

    fn accept(self: Arc<Self>, listener: &TcpListener) {
        loop {
            // Beyond the limit, clients wait in the system's queue.
            let accepted = (self.connections.load(SeqCst) < MOST_CONNECTIONS).then(|| listener.accept());
            let Some(Ok((stream, _))) = accepted else {
                std::thread::sleep(Duration::from_millis(50));
                continue;
            };
            let connection = Connection::new(self.clone());
            let _ = std::thread::Builder::new().spawn(move || connection.serve(stream));
        }
    }

    /// An error is a client that has gone.
    fn serve(&self, mut stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        match Get::read(&stream).and_then(|get| self.route(&get)) {
            Err(refusal) => refusal.send(&stream),
            Ok(Route::File(kind, body)) => http::respond(&stream, "200 OK", kind, &body),
            Ok(Route::Socket(key)) => {
                let accept = tungstenite::handshake::derive_accept_key(key.as_bytes());
                let upgrade = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket";
                stream.write_all(format!("{upgrade}\r\nSec-WebSocket-Accept: {accept}\r\n\r\n").as_bytes())?;
                socket::serve(&stream, &self.board, &self.host, &self.on_request)
            }
        }
    }

    fn route(&self, get: &Get) -> Result<Route, Refusal> {
        let host = (get.header("host")?.filter(|host| is_loopback(host)))
            .ok_or_else(|| Refusal::forbidden("the preview answers only to the Host localhost or 127.0.0.1"))?;
        let origin = get.header("origin")?;
        if origin.is_some_and(|origin| !origin.eq_ignore_ascii_case(&format!("http://{host}"))) {
            return Err(Refusal::forbidden("the preview does not answer pages of another Origin"));
        }
        let (token, rest) = get.path.strip_prefix('/').and_then(|path| path.split_once('/')).unwrap_or_default();
        if !is_same_secret(token, &self.token) {
            return Err(Refusal::forbidden(
                "the token is missing or wrong; open the whole address that clhost printed",
            ));
        }
        let downloads = Downloads { board: &self.board, host: &self.host };
        let as_bytes = |bytes| Route::File("application/octet-stream", bytes);
        match rest {
            "socket" if origin.is_none() => Err(Refusal::forbidden("the socket needs an Origin")),
            "socket" => match (get.header("sec-websocket-key")?, get.header("sec-websocket-version")?) {
                (Some(key), Some("13")) => Ok(Route::Socket(key.into())),
                _ => Err(Refusal::malformed("it is no WebSocket handshake")),
            },
            _ if let Some(file) = rest.strip_prefix("save/") => downloads.file(file).map(as_bytes),
            _ if let Some(part) = rest.strip_prefix("compressed/") => downloads.compressed(part).map(as_bytes),
            _ => {
                let name = if rest.is_empty() { "index.html" } else { rest };
                let (_, text) = PAGE.iter().find(|file| file.0 == name).ok_or_else(|| Refusal::missing("file"))?;
                let kind = match name.rsplit('.').next() {
                    Some("html") => "text/html; charset=utf-8",
                    Some("css") => "text/css; charset=utf-8",
                    Some("svg") => "image/svg+xml",
                    _ => "text/javascript; charset=utf-8",
                };
                Ok(Route::File(kind, text.as_bytes().into()))
            }
        }
    }
}
