//! Announcements, to a receiver on loopback.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, Mac};
use serde_json::Value;
use tempfile::TempDir;

use super::Served;
use super::http::eventually;

const SECRET: &str = "a secret of some length";

struct Receiver {
    listener: TcpListener,
    folder: TempDir,
}

impl Receiver {
    fn new() -> Self {
        let (listener, folder) = (
            TcpListener::bind("127.0.0.1:0").unwrap(),
            tempfile::tempdir().unwrap(),
        );
        listener.set_nonblocking(true).unwrap();
        std::fs::write(folder.path().join("secret"), format!("{SECRET}\n")).unwrap();
        Self { listener, folder }
    }

    fn server(&self) -> Served {
        let url = format!("http://{}/hook", self.listener.local_addr().unwrap());
        let [secret, database] =
            ["secret", "inbox.db"].map(|name| self.folder.path().join(name).display().to_string());
        Served::with(&[
            "--webhook",
            &url,
            "--webhook-secret-file",
            &secret,
            "--database",
            &database,
        ])
    }

    /// Checks the next call's signature, answers with `status`, and gives the question's title.
    fn answer(&self, status: u16) -> Value {
        let mut accepted = None;
        eventually(|| {
            accepted = self.listener.accept().ok();
            accepted.is_some()
        });
        let (socket, _) = accepted.unwrap();
        socket.set_nonblocking(false).unwrap();
        let mut reader = BufReader::new(&socket);
        let lines = (&mut reader).lines().map(Result::unwrap).skip(1);
        let headers: HashMap<_, _> = lines
            .map_while(|line| {
                line.split_once(": ")
                    .map(|(name, value)| (name.to_owned(), value.to_owned()))
            })
            .collect();
        let mut body = String::new();
        reader
            .take(headers["content-length"].parse().unwrap())
            .read_to_string(&mut body)
            .unwrap();
        (&socket)
            .write_all(format!("HTTP/1.1 {status} X\r\ncontent-length: 0\r\n\r\n").as_bytes())
            .unwrap();

        let signed = format!(
            "{}.{}.{body}",
            headers["webhook-id"], headers["webhook-timestamp"]
        );
        let signature = Hmac::<sha2::Sha256>::new_from_slice(SECRET.as_bytes())
            .unwrap()
            .chain_update(signed);
        let signature = BASE64_STANDARD.encode(signature.finalize().into_bytes());
        assert_eq!(headers["webhook-signature"], format!("v1,{signature}"));
        let mut body: Value = serde_json::from_str(&body).unwrap();
        assert_eq!(body["data"]["approval_id"], headers["webhook-id"]);
        body["data"]["title"].take()
    }
}

#[test]
fn two_servers_announce_each_question_once_signed_and_retried() {
    let receiver = Receiver::new();
    let servers = [receiver.server(), receiver.server()];
    servers[0].invoke("run: a");
    servers[1].invoke("run: b\u{202e}");
    assert_eq!(
        [503, 500, 204, 200].map(|status| receiver.answer(status)),
        ["a", "a", "a", "b<U+202E>"]
    );
    servers[0].invoke("ask: c");
    assert_eq!(receiver.answer(200), "c");
}

#[test]
fn an_announcement_outlives_its_server_but_not_its_question() {
    let receiver = Receiver::new();
    let server = receiver.server();
    let paused = server.invoke("run: a");
    server.invoke("run: b");
    assert_eq!(receiver.answer(503), "a");
    server.decide(&paused, "deny").ok();
    while receiver.answer(503) != "b" {}
    server.stop();

    let _server = receiver.server();
    assert_eq!(receiver.answer(200), "b");
}

#[test]
fn a_question_that_the_receiver_keeps_refusing_does_not_block_the_next() {
    let receiver = Receiver::new();
    let server = receiver.server();
    server.invoke("run: a");
    server.invoke("run: b");
    assert_eq!(
        [400; 6].map(|status| receiver.answer(status)),
        ["a", "a", "a", "a", "a", "b"]
    );
    assert!(server.log().contains("gives up"));
}
