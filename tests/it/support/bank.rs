//! A site with a stand-in core as the destination `core`, and people to approve and run processes.

use axum::response::IntoResponse;
use serde_json::{Value, json};

use super::{
    Site,
    http::{Client, Received, Receiver, Server},
    text,
};

pub const TOKEN: &str = "the-cores-own-token";
pub const SOURCE_SECRET: &str = "the source's secret";

pub struct Bank {
    pub site: Site,
    pub server: Server,
    pub core: Receiver,
    /// Both are admins in the group `risk`.
    pub maker: Client,
    pub checker: Client,
}

impl Bank {
    pub async fn open<F, R>(flags: &str, core: impl Fn(Received) -> F + Clone + Send + Sync + 'static) -> Self
    where
        F: Future<Output = R> + Send,
        R: IntoResponse,
    {
        let mut site = Site::new(&format!(
            "network: {{ allow: [127.0.0.1], organizations: [acme] }}
pipelines: {{ open: {{ steps: {{ start: {{ job: process.start, with: {{ process: p, variables: {{ rate: 0.1 }} }} }} }} }} }}
organizations:
  acme:
    feeds: {{ bank: {{ currency: CLP }} }}
    sources: {{ core: {{ secret: \"{SOURCE_SECRET}\" }} }}"
        ))
        .await;
        site.env.push(("HABILITALO_LEASE", "2s".into()));
        site.write("jobs/process.call.yaml", "kind: process.call\nretry: { first: 10ms, factor: 1, attempts: 20 }");
        let (server, core) = (site.serve(flags).await, Receiver::start(core).await);
        let maker = server.client(&site.key_of("maker", "admin --group risk").await);
        let checker = server.client(&site.key_of("checker", "admin --group risk").await);
        let destination =
            json!({ "name": "core", "url": format!("{}/v1", core.url), "credentials": { "token": TOKEN } });
        let id = text(&maker.post("destinations", destination).await.is(201)["id"]);
        checker.post(&format!("destinations/{id}/approve"), json!({})).await.is(200);
        Self { site, server, core, maker, checker }
    }

    /// With a core that answers `{}`.
    pub async fn plain() -> Self {
        Self::open("", async |_| "{}").await
    }

    pub async fn person(&self, user: &str, role_and_groups: &str) -> Client {
        self.server.client(&self.site.key_of(user, role_and_groups).await)
    }

    pub async fn publish(&self, xml: &str) -> String {
        publish(&self.maker, &self.checker, xml).await
    }

    /// Starts `p` as the maker, and answers the instance's path.
    pub async fn start(&self, variables: Value) -> String {
        let started = self.maker.post("process-instances", json!({ "process": "p", "variables": variables })).await;
        format!("process-instances/{}", text(&started.is(201)["id"]))
    }
}

/// Answers the definition's path.
pub async fn approved(maker: &Client, checker: &Client, xml: &str) -> String {
    let id = text(&maker.send("POST", "process-definitions", xml.to_owned()).await.is(201)["id"]);
    let path = format!("process-definitions/{id}");
    maker.act(&path, "submit").await.is(200);
    checker.act(&path, "approve").await.is(200);
    path
}

pub async fn publish(maker: &Client, checker: &Client, xml: &str) -> String {
    let path = approved(maker, checker, xml).await;
    checker.act(&path, "activate").await.is(200);
    path
}
