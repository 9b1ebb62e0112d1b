//! As much of HTTP as one page needs: one bounded GET to a connection, and one answer.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpStream},
    time::{Duration, Instant},
};

/// Room for the cookies of other servers on this machine, which browsers send to every port.
const MOST_BYTES: usize = 32 << 10;
const MOST_HEADERS: usize = 64;
const PATIENCE: Duration = Duration::from_secs(10);
/// How long a refused client may go on sending.
const LINGER: Duration = Duration::from_secs(1);

/// The page can load only from here, no other can frame it, and its address, which holds the token, is never passed on.
const POLICY: &str = "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'\r\n\
    Referrer-Policy: no-referrer\r\nX-Content-Type-Options: nosniff\r\nCross-Origin-Resource-Policy: same-origin\r\n\
    Cache-Control: no-store\r\nConnection: close\r\n";

/// A status line, and the reason for whoever reads it.
pub struct Refusal(pub &'static str, pub String);

impl Refusal {
    pub fn malformed(why: impl std::fmt::Display) -> Self {
        Self("400 Bad Request", format!("the request is malformed: {why}"))
    }

    pub fn forbidden(why: &str) -> Self {
        Self("403 Forbidden", why.into())
    }

    pub fn missing(what: &str) -> Self {
        Self("404 Not Found", format!("there is no such {what}"))
    }

    fn too_large() -> Self {
        let why = format!("a request may have {MOST_BYTES} bytes and {MOST_HEADERS} headers");
        Self("431 Request Header Fields Too Large", why)
    }

    pub fn send(&self, mut stream: &TcpStream) -> io::Result<()> {
        respond(stream, self.0, "text/plain; charset=utf-8", format!("{}\n", self.1).as_bytes())?;
        // Closing with bytes unread would reset the connection, and the client might never see the answer.
        stream.shutdown(Shutdown::Write)?;
        stream.set_read_timeout(Some(LINGER))?;
        let started = Instant::now();
        while started.elapsed() < LINGER && stream.read(&mut [0; 4096])? > 0 {}
        Ok(())
    }
}

pub struct Get {
    pub path: String,
    headers: Vec<(String, String)>,
}

impl Get {
    pub fn read(mut stream: &TcpStream) -> Result<Self, Refusal> {
        let (mut bytes, mut filled, deadline) = (vec![0; MOST_BYTES], 0, Instant::now() + PATIENCE);
        while filled < MOST_BYTES {
            let read = stream
                .set_read_timeout(Some(deadline.saturating_duration_since(Instant::now())))
                .and_then(|()| stream.read(&mut bytes[filled..]));
            filled += match read {
                Ok(0) => return Err(Refusal::malformed("it ends early")),
                Ok(count) => count,
                Err(_) => return Err(Refusal("408 Request Timeout", "the request did not arrive in time".into())),
            };
            if let Some(get) = Self::parse(&bytes[..filled])? {
                return stream.set_read_timeout(None).map(|()| get).map_err(Refusal::malformed);
            }
        }
        Err(Refusal::too_large())
    }

    /// Nothing, if there is more to come.
    fn parse(bytes: &[u8]) -> Result<Option<Self>, Refusal> {
        let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        match request.parse(bytes) {
            Ok(httparse::Status::Partial) => return Ok(None),
            Ok(httparse::Status::Complete(_)) => {}
            Err(httparse::Error::TooManyHeaders) => return Err(Refusal::too_large()),
            Err(error) => return Err(Refusal::malformed(error)),
        }
        if request.method != Some("GET") {
            return Err(Refusal("405 Method Not Allowed\r\nAllow: GET", "only GET is served".into()));
        }
        let header = |h: &httparse::Header| (h.name.to_lowercase(), String::from_utf8_lossy(h.value).trim().into());
        let path = request.path.unwrap_or_default().split('?').next().unwrap_or_default().into();
        let get = Self { path, headers: request.headers.iter().map(header).collect() };
        if get.header("transfer-encoding")?.is_some() || get.header("content-length")?.is_some_and(|size| size != "0") {
            return Err(Refusal("413 Content Too Large", "a request may have no body".into()));
        }
        Ok(Some(get))
    }

    /// By its name in lower case. One that is there twice could be read two ways.
    pub fn header(&self, name: &str) -> Result<Option<&str>, Refusal> {
        let mut values = self.headers.iter().filter(|header| header.0 == name).map(|header| header.1.as_str());
        match (values.next(), values.next()) {
            (value, None) => Ok(value),
            _ => Err(Refusal::malformed(format_args!("it has two {name} headers"))),
        }
    }
}

pub fn respond(mut stream: &TcpStream, status: &str, kind: &str, body: &[u8]) -> io::Result<()> {
    stream.set_write_timeout(Some(PATIENCE))?;
    let head = format!("HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {}\r\n{POLICY}\r\n", body.len());
    stream.write_all(head.as_bytes())?;
    stream.write_all(body)
}
