//! Two servers and two workers, and what can befall them.

use std::cell::{Cell, RefCell};

use nix::sys::signal::{Signal, kill};

use super::remotes::Remotes;
use crate::support::{Process, Site, until};

const SERVERS: usize = 2;
const MEMBERS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    KillWorker,
    KillServer,
    Freeze,
    CrashDatabase,
    CutOneConnection,
    CutAllConnections,
    FailReceivers,
}

impl Fault {
    pub const ALL: [Self; 7] = [
        Self::KillWorker,
        Self::KillServer,
        Self::Freeze,
        Self::CrashDatabase,
        Self::CutOneConnection,
        Self::CutAllConnections,
        Self::FailReceivers,
    ];
}

struct Member {
    process: Process,
    /// A worker has none.
    url: Option<String>,
}

#[derive(Default)]
pub struct Fleet {
    members: RefCell<Vec<Member>>,
    frozen: Cell<Option<usize>>,
    logs_of_the_dead: RefCell<String>,
}

impl Member {
    async fn start(site: &Site, place: usize) -> Self {
        if place < SERVERS {
            let server = site.serve("").await;
            return Self { process: server.process, url: Some(server.url) };
        }
        let process = site.spawn("worker");
        process.until_logged("working").await;
        Self { process, url: None }
    }

    async fn kill(mut self) -> String {
        assert!(self.process.is_running(), "it died by itself:\n{}", self.process.log());
        self.process.end_by(Signal::SIGKILL).await.stderr
    }
}

impl Fleet {
    pub async fn start(site: &Site) -> Self {
        let members = futures_util::future::join_all((0..MEMBERS).map(|place| Member::start(site, place))).await;
        Self { members: members.into(), ..Self::default() }
    }

    /// Of a server, which may be frozen or about to be killed.
    pub fn url(&self, luck: usize) -> String {
        self.members.borrow()[luck % SERVERS].url.clone().unwrap()
    }

    pub async fn suffer(&self, fault: Fault, luck: usize, site: &Site, remotes: &Remotes) {
        let theirs = "from pg_stat_activity where application_name like 'habilitalo %' and application_name <> current_setting('application_name')";
        match fault {
            Fault::KillServer => self.replace(site, luck % SERVERS).await,
            Fault::KillWorker => self.replace(site, SERVERS + luck % (MEMBERS - SERVERS)).await,
            Fault::Freeze => {
                self.thaw();
                self.frozen.set(Some(luck % MEMBERS));
                self.members.borrow()[luck % MEMBERS].process.signal(Signal::SIGSTOP);
            }
            Fault::CrashDatabase => {
                let crashed = site.postmaster().unwrap();
                kill(crashed, if luck.is_multiple_of(2) { Signal::SIGKILL } else { Signal::SIGQUIT }).unwrap();
                until("a new server", async || site.postmaster().is_some_and(|server| server != crashed)).await;
            }
            Fault::CutOneConnection => {
                site.until(&format!("select pg_terminate_backend(pid) {theirs} order by xact_start limit 1")).await;
            }
            Fault::CutAllConnections => {
                site.until(&format!("select bool_or(pg_terminate_backend(pid)) {theirs}")).await
            }
            Fault::FailReceivers => remotes.fail(),
        }
    }

    async fn replace(&self, site: &Site, place: usize) {
        let heir = Member::start(site, place).await;
        let victim = std::mem::replace(&mut self.members.borrow_mut()[place], heir);
        let log = victim.kill().await;
        self.logs_of_the_dead.borrow_mut().push_str(&log);
    }

    pub fn thaw(&self) {
        if let Some(place) = self.frozen.take() {
            self.members.borrow()[place].process.signal(Signal::SIGCONT);
        }
    }

    /// Answers all that its processes ever logged.
    pub async fn kill(self) -> String {
        let mut logs = self.logs_of_the_dead.into_inner();
        for member in self.members.into_inner() {
            logs += &member.kill().await;
        }
        logs
    }
}
