//! The examples in the manual, and a shell to run them in.

use std::path::Path;

use tokio::process::Command;

use super::{PROGRAM, Process, Site};

/// The fenced blocks of one language in a page, such as `docs/books.md`.
pub fn examples(page: &str, language: &str) -> Vec<String> {
    let page = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(page)).unwrap();
    page.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()).collect()
}

impl Site {
    /// Runs a script with `habilitalo` on the path, and answers what it printed, having checked that every line succeeded.
    pub async fn shell(&self, script: &str) -> String {
        let path = format!("{}:{}", Path::new(PROGRAM).parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut shell = Command::new("bash");
        shell
            .current_dir(&self.folder)
            .args(["-exc", script])
            .envs(self.env.clone())
            .env("PATH", path)
            .env("no_proxy", "*");
        let ran = Process::spawn(shell).end().await;
        assert_eq!(ran.status, Some(0), "{}{}", ran.stdout, ran.stderr);
        ran.stdout
    }
}
