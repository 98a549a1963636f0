//! Checks by other people's tools, which `.ci/run` installs.

use nix::sys::signal::Signal;
use tokio::process::Command;

use crate::support::{ONE_FEED, PROGRAM, Process, Site, assert_has};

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
