//! Whom the server refuses, and how it starts.

use serde_json::json;
use tungstenite::{Message, protocol::frame::coding::CloseCode};

use super::client::Preview;
use crate::support::Project;

const SCRIPT: &str = "cl.output('n', cl.param('n', 1))";

#[test]
fn requests_need_the_token_a_loopback_host_and_no_foreign_origin() {
    let project = Project::script(SCRIPT);
    let preview = Preview::start(&project, &[]);
    preview.page().shows("1");
    let upgrade = "Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n";
    for (path, extra, allowed) in
        [("", "", 200), ("main.js", "", 200), ("save/0.json", "", 200), ("socket", upgrade, 101)]
    {
        let status = |token: &str, host: &str, origin: &str| {
            preview.ask(&format!("GET /{token}{path} HTTP/1.1\r\nHost: {host}\r\nOrigin: {origin}\r\n{extra}\r\n")).0
        };
        assert_eq!(status("TOKEN/", "HOST", "http://HOST"), allowed, "{path}");
        // The near end of a tunnel.
        assert_eq!(status("TOKEN/", "localhost:9", "http://localhost:9"), allowed, "{path}");
        for token in ["", "/", "TOKEN0/", &format!("{}/", &preview.token[1..]), &format!("{}/", "0".repeat(32))] {
            assert_eq!(status(token, "HOST", "http://HOST"), 403, "{token}{path}");
        }
        for origin in ["http://other.example", "null", "http://127.0.0.1:9", "http://HOST.other.example", ""] {
            assert_eq!(status("TOKEN/", "HOST", origin), 403, "{origin} for {path}");
        }
        for host in ["other.example", "localhost.other.example:80", "localhost:80@other.example", ""] {
            assert_eq!(status("TOKEN/", host, &format!("http://{host}")), 403, "{host} for {path}");
        }
    }
    assert_eq!(preview.ask(&format!("GET /TOKEN/socket HTTP/1.1\r\nHost: HOST\r\n{upgrade}\r\n")).0, 403);
    let (_, head, _) = preview.ask("GET /TOKEN/ HTTP/1.1\r\nHost: HOST\r\n\r\n");
    assert!(head.contains("default-src 'none'") && head.contains("Referrer-Policy: no-referrer"), "{head}");
    assert_ne!(Preview::start(&project, &[]).token, preview.token);
}

#[cfg(target_os = "linux")]
#[test]
fn it_listens_on_loopback_only() {
    let project = Project::script(SCRIPT);
    let preview = Preview::start(&project, &[]);
    let port = format!(":{:04X}", preview.host.rsplit(':').next().unwrap().parse::<u16>().unwrap());
    let tables = ["tcp", "tcp6"].map(|name| std::fs::read_to_string(format!("/proc/net/{name}")).unwrap_or_default());
    let rows = tables.iter().flat_map(|table| table.lines()).map(|row| row.split_whitespace().collect::<Vec<_>>());
    let listening: Vec<_> = rows.filter(|row| row[3] == "0A" && row[1].ends_with(&port)).map(|row| row[1]).collect();
    assert_eq!(listening, [format!("{:08X}{port}", u32::from_ne_bytes([127, 0, 0, 1]))]);
}

#[test]
fn oversized_and_malformed_requests_are_refused_and_the_server_goes_on() {
    let project = Project::script(SCRIPT);
    let preview = Preview::start(&project, &[]);
    let get = |path: &str, headers: &str| format!("GET /TOKEN/{path} HTTP/1.1\r\nHost: HOST\r\n{headers}\r\n");
    preview.page().shows("1");
    for (request, status) in [
        (get("", &format!("Cookie: {}\r\n", "x".repeat(100_000))), 431),
        (get("", &"A: b\r\n".repeat(100)), 431),
        (get("", "Content-Length: 99999999999\r\n"), 413),
        (get("", "Transfer-Encoding: chunked\r\n"), 413),
        (get("", "Host: other.example\r\n"), 400),
        (get("", "no colon\r\n"), 400),
        (get("socket", "Origin: http://HOST\r\n"), 400),
        (get("", "").replace("GET", "POST"), 405),
        ("\0\u{1}\r\n\r\n".into(), 400),
        ("GET /TOKEN/ HT".into(), 400),
        ("GET /TOKEN/ HTTP/1.1\r\n\r\n".into(), 403),
        (get("../main.lua", ""), 404),
        (get("save/7.json", ""), 404),
        (get("save/0.png", ""), 404),
    ] {
        assert_eq!(preview.ask(&request).0, status, "{request:.80}");
    }
    for (message, code) in [
        (Message::text(json!({ "do": "set", "name": "n", "text": "2".repeat(100_000) }).to_string()), CloseCode::Size),
        (Message::text("{"), CloseCode::Policy),
        (Message::text(r#"{"do": "dance"}"#), CloseCode::Policy),
        (Message::text(r#"{"order": {"index": -1, "after": 0}}"#), CloseCode::Policy),
        (Message::text(r#"{"order": {"index": 9, "after": 0, "thumbnail": true}}"#), CloseCode::Policy),
        (Message::binary(vec![1, 2, 3]), CloseCode::Policy),
    ] {
        let mut socket = preview.page().socket;
        socket.send(message).unwrap();
        let close = std::iter::repeat_with(|| socket.read().unwrap()).find(Message::is_close);
        assert!(matches!(&close, Some(Message::Close(Some(frame))) if frame.code == code), "{close:?}");
    }
    let mut page = preview.page();
    page.set("n", "5");
    page.shows("5");
}

#[test]
fn a_port_can_be_chosen_and_one_in_use_is_an_error() {
    let project = Project::script(SCRIPT);
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    project.run(&["main.lua", "--preview", "--port", &port]).fails(1, &["cannot listen on port", &port]);
    drop(taken);
    assert_eq!(Preview::start(&project, &["--port", &port]).host, format!("127.0.0.1:{port}"));
    project.run(&["main.lua", "--watch", "--port", &port]).fails(2, &["--preview"]);
    project.run(&["gone.lua", "--preview"]).fails(2, &["there is no script"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_browser_is_opened_only_at_a_desktop() {
    use std::os::unix::fs::PermissionsExt;

    let project = Project::script(SCRIPT);
    project.write("bin/xdg-open", "#!/bin/sh\necho \"$1\" >> opened\n");
    project.write("q", "q");
    std::fs::set_permissions(project.path("bin/xdg-open"), PermissionsExt::from_mode(0o755)).unwrap();
    let said = |args: &[&str], variables: &[(&str, &str)]| {
        let mut command = project.command(&[&["main.lua", "--preview"], args].concat());
        let path = format!("{}:{}", project.path("bin").display(), std::env::var("PATH").unwrap());
        command.env("PATH", path).env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY").env_remove("SSH_CONNECTION");
        command.envs(variables.iter().copied()).stdin(std::fs::File::open(project.path("q")).unwrap());
        crate::support::finish(&mut command).ok().err
    };
    said(&[], &[]);
    said(&["--no-open"], &[("DISPLAY", ":9")]);
    assert!(said(&[], &[("DISPLAY", ":9"), ("SSH_CONNECTION", "a b c d")]).contains("ssh -N -L"));
    let at_a_desktop = said(&[], &[("DISPLAY", ":9")]);
    let read = || std::fs::read_to_string(project.path("opened")).ok().filter(|text| text.ends_with('\n'));
    let opened = crate::support::eventually("the browser", read);
    assert!(at_a_desktop.contains(&format!("preview at {opened}")), "{opened} after {at_a_desktop}");
}
