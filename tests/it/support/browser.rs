//! Headless Chromium, driven through WebDriver.

use std::{os::unix::process::CommandExt, path::Path};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::{Pid, geteuid},
};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;

use super::{Process, http::Client, text, until};

pub const ENTER: &str = "\u{e007}";
const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server";

pub struct Browser {
    driver: Process,
    client: Client,
    session: String,
    site: String,
    _profile: TempDir,
}

impl Browser {
    pub async fn open(site: &str, language: &str) -> Self {
        let (mut command, profile) = (Command::new("chromedriver"), TempDir::new().unwrap());
        command.arg("--port=0").as_std_mut().process_group(0);
        let driver = Process::spawn(command);
        until("chromedriver", async || driver.printed().contains("successfully on port")).await;
        let port = driver.printed().rsplit("on port ").next().unwrap().trim().trim_end_matches('.').to_owned();
        let mut flags: Vec<String> = FLAGS.split_whitespace().map(str::to_owned).collect();
        flags.extend([format!("--user-data-dir={}", profile.path().display()), format!("--accept-lang={language}")]);
        // Chromium's sandbox does not start for root.
        flags.extend(geteuid().is_root().then(|| "--no-sandbox".into()));
        let wanted = json!({ "goog:chromeOptions": { "args": flags }, "goog:loggingPrefs": { "browser": "ALL" }, "timeouts": { "implicit": 30_000 } });
        let client = Client::of(&format!("http://127.0.0.1:{port}"));
        let opened = client.post("/session", json!({ "capabilities": { "alwaysMatch": wanted } })).await.is(200);
        Self {
            driver,
            client,
            session: format!("/session/{}", text(&opened["value"]["sessionId"])),
            site: site.into(),
            _profile: profile,
        }
    }

    async fn ask(&self, path: &str, body: Value) -> Value {
        self.client.post(&format!("{}/{path}", self.session), body).await.is(200)["value"].take()
    }

    pub async fn go(&self, path: &str) {
        self.ask("url", json!({ "url": format!("{}{path}", self.site) })).await;
    }

    /// A page that refreshes itself may replace an element between finding it and using it.
    async fn with_element(&self, xpath: &str, action: &str, body: Value) {
        let done = async || {
            let found = self.ask("element", json!({ "using": "xpath", "value": xpath })).await;
            let id = text(found.as_object().unwrap().values().next().unwrap());
            self.client.post(&format!("{}/element/{id}/{action}", self.session), body.clone()).await.status == 200
        };
        until(xpath, done).await;
    }

    /// A link, a button or a label, by its text.
    pub async fn click(&self, text: &str) {
        let xpath = format!("(//a|//button|//label|//summary)[normalize-space() = '{text}']");
        self.with_element(&xpath, "click", json!({})).await;
    }

    pub async fn r#type(&self, name: &str, keys: &str) {
        self.with_element(&format!("//*[@name = '{name}']"), "value", json!({ "text": keys })).await;
    }

    pub async fn choose_file(&self, path: &Path) {
        self.r#type("file", path.to_str().unwrap()).await;
    }

    pub async fn agree(&self) {
        self.ask("alert/accept", json!({})).await;
    }

    pub async fn script(&self, script: &str) -> Value {
        self.ask("execute/sync", json!({ "script": script, "args": [] })).await
    }

    pub async fn sees(&self, expected: &str) {
        let script = json!({ "script": "return document.body.innerText", "args": [] });
        let shows = async || {
            let shown = self.client.post(&format!("{}/execute/sync", self.session), script.clone()).await;
            shown.body["value"].as_str().is_some_and(|text| text.replace('\u{a0}', " ").contains(expected))
        };
        until(expected, shows).await;
    }

    pub async fn sign_in(&self, key: &str) {
        self.go("/").await;
        self.r#type("key", &format!("{key}{ENTER}")).await;
        until("a session", async || self.script("return location.pathname").await != "/console").await;
    }

    /// What scripts and the Content-Security-Policy have complained of.
    pub async fn complaints(&self) -> Vec<Value> {
        let logged = self.ask("se/log", json!({ "type": "browser" })).await;
        logged
            .as_array()
            .unwrap()
            .iter()
            .filter(|line| line["level"] == "SEVERE" && line["source"] != "network")
            .cloned()
            .collect()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = killpg(Pid::from_raw(self.driver.pid() as i32), Signal::SIGKILL);
    }
}
