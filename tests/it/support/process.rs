use std::{
    io::{Read, Seek},
    process::Stdio,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tempfile::NamedTempFile;
use tokio::process::{Child, Command};

use super::{PATIENCE, until};

/// A running `habilitalo`, killed when dropped.
pub struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

#[derive(Debug)]
pub struct Ran {
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Process {
    pub fn spawn(mut command: Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        command.stdin(Stdio::null()).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        Self { child: command.kill_on_drop(true).spawn().unwrap(), stdout, stderr }
    }

    pub fn pid(&self) -> u32 {
        self.child.id().unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid() as i32), signal).unwrap();
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub fn log(&self) -> String {
        content(&self.stderr)
    }

    pub fn printed(&self) -> String {
        content(&self.stdout)
    }

    pub async fn until_logged(&self, expected: &str) {
        until(expected, async || self.log().contains(expected)).await;
    }

    pub async fn end(mut self) -> Ran {
        let ended = tokio::time::timeout(PATIENCE, self.child.wait()).await;
        let status = ended.unwrap_or_else(|_| panic!("it never ended:\n{}", self.log())).unwrap();
        Ran { status: status.code(), stdout: content(&self.stdout), stderr: self.log() }
    }

    pub async fn end_by(self, signal: Signal) -> Ran {
        self.signal(signal);
        self.end().await
    }
}

fn content(file: &NamedTempFile) -> String {
    let (mut file, mut bytes) = (file.as_file(), Vec::new());
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}
