//! A running preview, and a client that does what its page does.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use serde_json::{Value as Json, json};
use tungstenite::{Message, WebSocket, client::IntoClientRequest};

use crate::support::{PATIENCE, Project, Running};

pub struct Preview {
    pub running: Running,
    /// `127.0.0.1:PORT`
    pub host: String,
    pub token: String,
}

impl Preview {
    pub fn start(project: &Project, args: &[&str]) -> Self {
        let mut running = project.start(&[&["main.lua", "--preview", "--no-open"], args].concat());
        let line = running.err.until("preview at http://");
        let parts: Vec<_> = line.split('/').collect();
        Self { host: parts[2].into(), token: parts[3].into(), running }
    }

    fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(&self.host).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    /// Sends text in which TOKEN and HOST stand for the real ones, and gives the status, the head and the body.
    pub fn ask(&self, request: &str) -> (u16, String, Vec<u8>) {
        let (mut stream, mut answer) = (self.connect(), Vec::new());
        stream.write_all(request.replace("HOST", &self.host).replace("TOKEN", &self.token).as_bytes()).unwrap();
        stream.shutdown(std::net::Shutdown::Write).unwrap();
        stream.read_to_end(&mut answer).unwrap();
        let body = answer.split_off(answer.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap() + 4);
        let head = String::from_utf8(answer).unwrap();
        (head[9..12].parse().unwrap(), head, body)
    }

    pub fn page(&self) -> Page {
        let mut request = format!("ws://{}/{}/socket", self.host, self.token).into_client_request().unwrap();
        request.headers_mut().insert("Origin", format!("http://{}", self.host).parse().unwrap());
        Page { socket: tungstenite::client(request, self.connect()).unwrap().0, news: json!({}) }
    }
}

pub struct Page {
    pub socket: WebSocket<TcpStream>,
    /// The latest of each topic.
    pub news: Json,
}

impl Page {
    pub fn send(&mut self, message: Json) {
        self.socket.send(Message::text(message.to_string())).unwrap();
    }

    pub fn set(&mut self, name: &str, text: &str) {
        self.until(|news| news["params"].as_array().is_some_and(|all| all.iter().any(|param| param["name"] == name)));
        self.send(json!({ "do": "set", "name": name, "text": text }));
    }

    /// Takes one message, and gives it if it is an output.
    #[track_caller]
    fn read(&mut self) -> Option<(Json, Vec<u8>)> {
        let message = match self.socket.read() {
            // A read that has a timeout is not restarted after a signal, such as another test's child ending.
            Err(tungstenite::Error::Io(error)) if error.kind() == std::io::ErrorKind::Interrupted => return None,
            other => other.unwrap_or_else(|error| panic!("{error}, with the news {:#}", self.news)),
        };
        match message {
            Message::Binary(packet) => {
                let (length, rest) = packet.split_first_chunk().unwrap();
                let (header, bytes) = rest.split_at(u32::from_le_bytes(*length) as usize);
                Some((serde_json::from_slice(header).unwrap(), bytes.into()))
            }
            news => {
                let news: serde_json::Map<_, _> = serde_json::from_str(news.to_text().unwrap()).unwrap();
                self.news.as_object_mut().unwrap().extend(news);
                None
            }
        }
    }

    #[track_caller]
    pub fn until(&mut self, holds: impl Fn(&Json) -> bool) {
        let started = std::time::Instant::now();
        while !holds(&self.news) {
            assert!(started.elapsed() < PATIENCE, "gave up, with the news {:#}", self.news);
            self.read();
        }
    }

    #[track_caller]
    pub fn fetch(&mut self, order: Json) -> (Json, Vec<u8>) {
        self.send(json!({ "order": order }));
        self.receive()
    }

    #[track_caller]
    pub fn receive(&mut self) -> (Json, Vec<u8>) {
        loop {
            if let Some(packet) = self.read() {
                return packet;
            }
        }
    }

    /// Waits until the first output is plain data that reads so.
    #[track_caller]
    pub fn shows(&mut self, text: &str) {
        let (mut header, started) = (json!({ "revision": 0 }), std::time::Instant::now());
        while header["text"] != text {
            assert!(started.elapsed() < PATIENCE, "it shows {}, not {text}", header["text"]);
            header = self.fetch(json!({ "index": 0, "after": header["revision"] })).0;
        }
    }
}
