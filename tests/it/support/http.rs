//! A client of a real `serve`, and a receiver for what the product sends.

use std::sync::{Arc, Mutex};

use axum::{
    Router,
    body::Bytes,
    http::{HeaderMap, Method, Uri},
    response::{IntoResponse, Response},
};
use serde_json::Value;
use tokio::{net::TcpListener, task::JoinHandle};

use super::{Process, Site, text, until};

pub struct Server {
    pub process: Process,
    pub url: String,
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: String,
    headers: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    /// The text itself, if it is not JSON.
    pub body: Value,
}

impl Site {
    pub async fn serve(&self, flags: &str) -> Server {
        let process = self.spawn(&format!("serve --listen 127.0.0.1:0 {flags}"));
        process.until_logged("listening on ").await;
        let url = process.log().split("listening on ").nth(1).unwrap().split('"').next().unwrap().to_owned();
        Server { process, url }
    }

    /// `flags` may name the organization and groups.
    pub async fn key(&self, role: &str, flags: &str) -> String {
        self.key_of(&format!("{role}-user"), &format!("{role} {flags}")).await
    }

    pub async fn key_of(&self, user: &str, role_and_flags: &str) -> String {
        text(&self.json(&format!("keys create --user {user} --role {role_and_flags}")).await["key"])
    }
}

impl Server {
    pub fn anonymous(&self) -> Client {
        Client::of(&self.url)
    }

    pub fn client(&self, key: &str) -> Client {
        self.anonymous().bearing(key)
    }
}

impl Client {
    pub fn of(url: &str) -> Self {
        #[expect(deprecated)]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let http = reqwest::Client::builder().tls_certs_only([]).no_proxy().redirect(reqwest::redirect::Policy::none());
        Self { http: http.build().unwrap(), url: url.to_owned(), headers: Vec::new() }
    }

    pub fn with(&self, header: &'static str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.push((header, value.to_owned()));
        client
    }

    pub fn bearing(&self, key: &str) -> Self {
        self.with("authorization", &format!("Bearer {key}"))
    }

    pub async fn send(&self, method: &str, path: &str, body: impl Into<reqwest::Body>) -> Answer {
        self.try_send(method, path, body).await.unwrap()
    }

    pub async fn try_send(&self, method: &str, path: &str, body: impl Into<reqwest::Body>) -> reqwest::Result<Answer> {
        let path = if path.starts_with('/') { path.to_owned() } else { format!("/api/v1/{path}") };
        let request = self.http.request(method.to_uppercase().parse().unwrap(), format!("{}{path}", self.url));
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        let response = request.body(body).send().await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let body = response.text().await?;
        Ok(Answer { status, headers, body: serde_json::from_str(&body).unwrap_or(body.into()) })
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        self.send("POST", path, body.to_string()).await
    }

    /// A POST with nothing to say.
    pub async fn act(&self, path: &str, action: &str) -> Answer {
        self.send("POST", &format!("{path}/{action}"), "").await
    }

    /// The path of its oldest open task, once there is one.
    pub async fn task(&self) -> String {
        until("a task", async || !self.items("tasks").await.is_empty()).await;
        format!("tasks/{}", text(&self.items("tasks").await[0]["id"]))
    }

    pub async fn put(&self, path: &str, body: Value) -> Answer {
        self.send("PUT", path, body.to_string()).await
    }

    pub async fn get(&self, path: &str) -> Value {
        self.send("GET", path, "").await.is(200)
    }

    pub async fn items(&self, path: &str) -> Vec<Value> {
        self.get(path).await["items"].as_array().unwrap().clone()
    }

    /// Follows a cursor to the end, and answers the one to go on from.
    pub async fn follow(&self, path: &str, mut cursor: String, seen: &mut Vec<Value>) -> String {
        loop {
            let mut page = self.get(&format!("{path}&cursor={cursor}")).await;
            seen.append(page["items"].as_array_mut().unwrap());
            match page["nextCursor"].as_str() {
                Some(next) => cursor = next.to_owned(),
                None => return cursor,
            }
        }
    }

    pub async fn when(&self, path: &str, state: &str) -> Value {
        until((path, state), async || self.get(path).await["state"] == state).await;
        self.get(path).await
    }

    /// Answers the job's path.
    pub async fn enqueue(&self, job: Value) -> String {
        format!("jobs/{}", text(&self.post("jobs", job).await.is(202)["id"]))
    }
}

impl Answer {
    #[track_caller]
    pub fn is(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        self.body
    }

    /// Answers the problem's detail.
    #[track_caller]
    pub fn problem(self, status: u16, code: &str) -> String {
        assert_eq!((self.status, self.body["code"].as_str()), (status, Some(code)), "{}", self.body);
        assert_eq!(self.headers["content-type"], "application/problem+json");
        text(&self.body["detail"])
    }
}

#[derive(Clone, Debug)]
pub struct Received {
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// How many requests came before it.
    pub number: usize,
}

impl Received {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}

pub struct Receiver {
    pub url: String,
    received: Arc<Mutex<Vec<Received>>>,
    task: JoinHandle<()>,
}

impl Receiver {
    pub async fn start<F, R>(answer: impl Fn(Received) -> F + Clone + Send + Sync + 'static) -> Self
    where
        F: Future<Output = R> + Send,
        R: IntoResponse,
    {
        let received = Arc::new(Mutex::new(Vec::new()));
        let log = received.clone();
        let handler = move |method, uri, headers, body| async move {
            let request = {
                let mut log = log.lock().unwrap();
                let request = Received { method, uri, headers, body, number: log.len() };
                log.push(request.clone());
                request
            };
            let response: Response = answer(request).await.into_response();
            response
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let task = tokio::spawn(async move { axum::serve(listener, Router::new().fallback(handler)).await.unwrap() });
        Self { url, received, task }
    }

    pub fn received(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }

    pub fn count(&self) -> usize {
        self.received.lock().unwrap().len()
    }

    pub async fn until_received(&self, count: usize) -> Vec<Received> {
        until(format!("{count} requests"), async || self.count() >= count).await;
        self.received()
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        self.task.abort();
    }
}
