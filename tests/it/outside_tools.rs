//! Checks by other people's tools, which `.ci/run` installs.

use nix::sys::signal::Signal;
use tokio::process::Command;

use serde_json::{Value, json};

use crate::{
    support::{ONE_FEED, PROGRAM, Process, Site, assert_has, http::Receiver},
    webhooks::with_webhooks,
};

#[tokio::test]
#[ignore = "needs schemathesis"]
async fn schemathesis_finds_no_server_error_or_mismatch() {
    let site = Site::new(&format!("{ONE_FEED}pipelines: {{ p: {{ steps: {{ s: {{ job: noop }} }} }} }}")).await;
    site.import("Fecha;Glosa;Monto\n14/03/2026;PAN;-900\n", "").await;
    // With no worker, nothing that the fuzzer declares is ever called.
    let server = site.serve("--no-workers").await;
    site.write(
        "schemathesis.toml",
        "[parameters]\n\"header.Habilitalo-Organization\" = \"acme\"\n\"path.name\" = \"bank\"\n",
    );
    let checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_headers_conformance,\
                  response_schema_conformance,ignored_auth";
    let mut command = Command::new("schemathesis");
    command.current_dir(&site.folder).args(["run", &format!("{}/openapi.json", server.url), "--checks", checks]);
    command.args(["--header", &format!("Authorization: Bearer {}", site.key("operator", "").await)]);
    // It would revoke its own key.
    command.args([
        "--exclude-operation-id",
        "revoke_key",
        "--seed",
        "1",
        "--max-examples",
        "15",
        "--phases",
        "examples,coverage,fuzzing",
    ]);
    let ran = command.output().await.unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stdout));
}

#[tokio::test]
#[ignore = "needs openapi-spec-validator"]
async fn the_openapi_document_is_valid() {
    let site = Site::new(ONE_FEED).await;
    let server = site.serve("--no-workers").await;
    site.write("openapi.json", server.anonymous().get("/openapi.json").await.to_string());
    assert_eq!(site.shell("openapi-spec-validator openapi.json").await, "openapi.json: OK\n");
}

/// The script generates a client from `openapi.json`, and runs its program from `$CLIENTS`.
async fn import_with_a_generated_client(script: &str) {
    let mut site = Site::new(ONE_FEED).await;
    let (server, key) = (site.serve("").await, site.key("admin", "--org acme").await);
    site.write("openapi.json", server.anonymous().get("/openapi.json").await.to_string());
    let clients = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/clients");
    site.env.extend([("URL", server.url.clone()), ("KEY", key), ("CLIENTS", clients.into())]);
    assert_eq!(site.shell(script).await.lines().last(), Some("1"));
    // The month came first, as a key of the feed's free-form `config` asked.
    assert_eq!(site.movements("generated").await, [("2026-03-04".into(), "-900".into())]);
}

#[tokio::test]
#[ignore = "needs openapi-python-client"]
async fn a_generated_python_client_imports_a_statement() {
    let script = r#"
        openapi-python-client generate --path openapi.json --meta none --output-path generated
        PYTHONPATH=. python3 "$CLIENTS/import_statement.py""#;
    import_with_a_generated_client(script).await;
}

/// Unlike Python's, this generator gives an object only the keys that the document allows it in so many words.
#[tokio::test]
#[ignore = "needs openapi-typescript, openapi-fetch and typescript"]
async fn a_generated_typescript_client_compiles_and_imports_a_statement() {
    let script = r#"
        openapi-typescript openapi.json --output generated.d.ts
        if grep 'Record<string, never>' generated.d.ts | grep -v '^export type'; then exit 1; fi
        ln -s "$(dirname "$(command -v openapi-typescript)")/../lib/node_modules" .
        cp "$CLIENTS/import_statement.mts" .
        tsc --strict --module nodenext --target es2022 import_statement.mts
        node import_statement.mjs"#;
    import_with_a_generated_client(script).await;
}

#[tokio::test]
#[ignore = "needs honcho"]
async fn honcho_runs_the_procfile() {
    let site = Site::unmigrated(ONE_FEED).await;
    site.write("Procfile", include_str!("../../Procfile"));
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let path =
        format!("{}:{}", std::path::Path::new(PROGRAM).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut command = Command::new("honcho");
    command.current_dir(&site.folder).envs(site.env.clone()).env("PATH", path).env("HABILITALO_HOST", "127.0.0.1");
    command.args(["start", "--port", &port.to_string(), "web", "worker"]);
    let honcho = Process::spawn(command);
    site.ok("jobs enqueue noop").await;
    site.until_idle().await;
    crate::support::until("the port", async || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()).await;
    let said = honcho.end_by(Signal::SIGTERM).await.stdout;
    assert_has(&said, "worker.1 stopped (rc=0)");
    assert_has(&said, "web.1 stopped (rc=0)");
}

#[tokio::test]
#[ignore = "needs Python's standardwebhooks and jsonschema"]
async fn deliveries_verify_with_standardwebhooks_and_match_their_schemas() {
    let receiver = Receiver::start(async |_| ()).await;
    let hooks = [("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "envelope"), ("a secret of the caller's", "canonical")];
    let hook = |(secret, format): (&str, &str)| {
        format!(
            "{format}: {{ url: '{}/{format}', events: ['*'], secret: \"{secret}\", format: {format} }}",
            receiver.url
        )
    };
    let site = Site::new(&with_webhooks(&hooks.map(hook).join(", "))).await;
    site.import("Fecha;Glosa;Monto\n14/03/2026;PANADERÍA \"ÑUÑOA\";-900\n", "").await;
    site.refused("import pipelines.yaml --feed bank").await;
    let mut cases = Vec::new();
    for request in receiver.until_received(8).await {
        let (secret, format) = hooks.into_iter().find(|(_, format)| request.uri.path().ends_with(format)).unwrap();
        let schema = if format == "canonical" { "canonical-event" } else { request.header("x-habilitalo-event") };
        let headers: Value = ["webhook-id", "webhook-timestamp", "webhook-signature"]
            .into_iter()
            .map(|name| (name, request.header(name)))
            .collect();
        let (body, schema) = (str::from_utf8(&request.body).unwrap(), site.json(&format!("schema {schema}")).await);
        cases.push(json!({ "secret": secret, "headers": headers, "body": body, "schema": schema }));
    }
    let manifest = json!([site.json("connector list").await[0], site.json("schema connector-manifest").await]);
    site.write("cases.json", json!([cases, manifest]).to_string());
    let script = "
import json, jsonschema, standardwebhooks
cases, manifest = json.load(open('cases.json'))
jsonschema.validate(*manifest)
for case in cases:
    secret = case['secret'] if case['secret'].startswith('whsec_') else case['secret'].encode()
    event = standardwebhooks.Webhook(secret).verify(case['body'], case['headers'])
    jsonschema.validate(event, case['schema'])
    assert not jsonschema.Draft202012Validator(case['schema']).is_valid({**event, 'source': 7})
print(len(cases), 'verified')";
    let ran = Command::new("python3").current_dir(&site.folder).args(["-c", script]).output().await.unwrap();
    assert_eq!(String::from_utf8_lossy(&ran.stdout), "8 verified\n", "{}", String::from_utf8_lossy(&ran.stderr));
}
