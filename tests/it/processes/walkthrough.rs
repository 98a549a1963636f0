use std::path::Path;

use tokio::process::Command;

use crate::support::{PROGRAM, Process, Site};

fn block(language: &str) -> &'static str {
    let page = include_str!("../../../docs/processes.md");
    page.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap()
}

/// Each line that prints says what, in its comment.
#[tokio::test]
#[ignore = "needs curl, jq, openssl and Python"]
async fn the_manuals_walkthrough_prints_what_it_says() {
    let site = Site::unmigrated("").await;
    std::fs::remove_file(site.folder.join("pipelines.yaml")).unwrap();
    site.ok("init").await;
    site.write("pipelines.yaml", block("yaml"));
    let mut core = Command::new("python3");
    core.current_dir(&site.folder).args(["examples/core/core.py", "0"]);
    let (core, server) = (Process::spawn(core), site.serve("").await);
    core.until_logged("\n").await;
    let path = format!("{}:{}", Path::new(PROGRAM).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut shell = Command::new("bash");
    shell
        .current_dir(&site.folder)
        .args(["-ec", block("sh")])
        .envs(site.env.clone())
        .env("PATH", path)
        .env("no_proxy", "*");
    shell
        .env("API", format!("{}/api/v1", server.url))
        .env("CORE", core.log().trim().trim_start_matches("listening on "));
    let ran = Process::spawn(shell).end().await;
    let said: Vec<&str> = block("sh").lines().filter_map(|line| Some(line.split_once("  # ")?.1)).collect();
    assert_eq!(ran.stdout.lines().collect::<Vec<_>>(), said, "{}", ran.stderr);
}
