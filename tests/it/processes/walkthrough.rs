use tokio::process::Command;

use crate::support::{Process, Site, manual::examples};

/// Each line that prints says what, in its comment.
#[tokio::test]
#[ignore = "needs curl, jq, openssl and Python"]
async fn the_manuals_walkthrough_prints_what_it_says() {
    let [declarations, script] = ["yaml", "sh"].map(|language| examples("docs/processes.md", language).remove(0));
    let mut site = Site::unmigrated("").await;
    site.shell("rm pipelines.yaml; habilitalo init").await;
    site.write("pipelines.yaml", declarations);
    let mut core = Command::new("python3");
    core.current_dir(&site.folder).args(["examples/core/core.py", "0"]);
    let (core, server) = (Process::spawn(core), site.serve("").await);
    core.until_logged("\n").await;
    site.env.push(("API", format!("{}/api/v1", server.url)));
    site.env.push(("CORE", core.log().trim().trim_start_matches("listening on ").to_owned()));
    let said: Vec<&str> = script.lines().filter_map(|line| Some(line.split_once("  # ")?.1)).collect();
    assert_eq!(site.shell(&script).await.lines().collect::<Vec<_>>(), said);
}
