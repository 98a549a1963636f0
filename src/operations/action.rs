//! Who may do what. Operations are refused by this table, and the console shows its buttons by it.
//! Any role may read what has no line here.

use std::ops::RangeInclusive;

use crate::access::keys::Role::{self, Admin, Member, Operator, Service};

/// Whether an action may lead to a job or an event. A suspended organization is refused those that may.
#[derive(PartialEq)]
enum Effect {
    Quiet,
    StartsWork,
}

/// Each line has the action, its name in the audit log, the roles that may take it, and its effect.
macro_rules! actions {
    ($($(#[$doc:meta])* $action:ident = $name:literal, $roles:expr, $effect:ident;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Action {
            $($(#[$doc])* $action),+
        }

        impl Action {
            pub(super) const ALL: &[Self] = &[$(Self::$action),+];

            fn line(self) -> (&'static str, RangeInclusive<Role>, Effect) {
                match self {
                    $(Self::$action => ($name, $roles, Effect::$effect)),+
                }
            }
        }
    };
}

actions! {
    /// Of a file or of rules.
    Preview = "preview", Member..=Operator, Quiet;
    ListKeys = "key.list", Operator..=Operator, Quiet;
    /// Workers, metrics and the queues of all organizations.
    WatchSystem = "system.watch", Operator..=Operator, Quiet;
    ExportOrganization = "organization.export", Service..=Operator, Quiet;
    PutOrganization = "organization.put", Service..=Operator, Quiet;
    SuspendOrganization = "organization.suspend", Service..=Operator, Quiet;
    ResumeOrganization = "organization.resume", Service..=Operator, Quiet;
    EraseOrganization = "organization.erase", Operator..=Operator, Quiet;
    CreateKey = "key.create", Operator..=Operator, Quiet;
    RevokeKey = "key.revoke", Operator..=Operator, Quiet;
    RotateSecretKey = "secret_key.rotate", Operator..=Operator, Quiet;
    PutFeed = "feed.put", Admin..=Operator, Quiet;
    KeepMapping = "feed.keep_mapping", Admin..=Operator, Quiet;
    ForgetMapping = "feed.forget_mapping", Admin..=Operator, Quiet;
    SyncFeed = "feed.sync", Member..=Operator, StartsWork;
    ReprocessFeed = "feed.reprocess", Member..=Operator, StartsWork;
    HoldFile = "import.hold", Member..=Operator, StartsWork;
    DiscardFile = "import.discard", Member..=Operator, Quiet;
    Import = "import.submit", Member..=Operator, StartsWork;
    EnterRows = "import.enter", Member..=Operator, StartsWork;
    ReprocessImport = "import.reprocess", Member..=Operator, StartsWork;
    UndoImport = "import.undo", Member..=Operator, StartsWork;
    AnswerReview = "review.answer", Member..=Operator, StartsWork;
    Rematch = "review.rematch", Member..=Operator, StartsWork;
    OpenAccount = "account.open", Member..=Operator, Quiet;
    CreateEntry = "entry.create", Member..=Operator, StartsWork;
    PostDraft = "entry.post", Member..=Operator, StartsWork;
    VoidEntry = "entry.void", Member..=Operator, StartsWork;
    CloseBooks = "ledger.close", Admin..=Operator, Quiet;
    ReopenBooks = "ledger.reopen", Admin..=Operator, Quiet;
    AddRule = "rule.add", Admin..=Operator, Quiet;
    RemoveRule = "rule.remove", Admin..=Operator, Quiet;
    ReplaceRules = "rule.replace", Admin..=Operator, Quiet;
    RunRules = "rule.run", Member..=Operator, StartsWork;
    Categorize = "movement.categorize", Member..=Operator, StartsWork;
    PairTransfer = "transfer.pair", Member..=Operator, StartsWork;
    RejectTransfer = "transfer.reject", Member..=Operator, StartsWork;
    RunAnalysis = "analysis.run", Member..=Operator, StartsWork;
    ConfigureAnalysis = "analysis.configure", Admin..=Operator, StartsWork;
    MarkAnomaly = "anomaly.mark", Member..=Operator, Quiet;
    MarkPattern = "pattern.mark", Member..=Operator, StartsWork;
    CreateEndpoint = "webhook.create", Admin..=Operator, Quiet;
    UpdateEndpoint = "webhook.update", Admin..=Operator, Quiet;
    DeleteEndpoint = "webhook.delete", Admin..=Operator, Quiet;
    DisableEndpoint = "webhook.disable", Admin..=Operator, Quiet;
    EnableEndpoint = "webhook.enable", Admin..=Operator, Quiet;
    RotateEndpointSecret = "webhook.rotate_secret", Admin..=Operator, Quiet;
    PingEndpoint = "webhook.ping", Admin..=Operator, StartsWork;
    ReplayDeliveries = "webhook.replay", Member..=Operator, StartsWork;
    EnqueueJob = "job.enqueue", Member..=Operator, StartsWork;
    RetryJob = "job.retry", Member..=Operator, StartsWork;
    RerunJob = "job.rerun", Member..=Operator, StartsWork;
    RunJobNow = "job.run_now", Member..=Operator, StartsWork;
    CancelJob = "job.cancel", Member..=Operator, Quiet;
    PauseKind = "kind.pause", Operator..=Operator, Quiet;
    ResumeKind = "kind.resume", Operator..=Operator, Quiet;
    StartRun = "run.start", Member..=Operator, StartsWork;
    ResumeRun = "run.resume", Member..=Operator, StartsWork;
    CancelRun = "run.cancel", Member..=Operator, Quiet;
    Backfill = "schedule.backfill", Admin..=Operator, StartsWork;
    UploadDefinition = "definition.upload", Member..=Operator, Quiet;
    SubmitDefinition = "definition.submit", Member..=Operator, Quiet;
    ApproveDefinition = "definition.approve", Admin..=Admin, Quiet;
    RejectDefinition = "definition.reject", Admin..=Admin, Quiet;
    ActivateDefinition = "definition.activate", Admin..=Operator, StartsWork;
    RetireDefinition = "definition.retire", Admin..=Operator, Quiet;
    ProposeDestination = "destination.propose", Member..=Operator, Quiet;
    ApproveDestination = "destination.approve", Admin..=Admin, Quiet;
    RejectDestination = "destination.reject", Admin..=Admin, Quiet;
    RetireDestination = "destination.retire", Admin..=Operator, Quiet;
    StartInstance = "instance.start", Member..=Operator, StartsWork;
    RetryInstance = "instance.retry", Member..=Operator, StartsWork;
    CancelInstance = "instance.cancel", Member..=Operator, Quiet;
    SendMessage = "instance.message", Member..=Operator, StartsWork;
    CompleteTask = "task.complete", Member..=Admin, StartsWork;
}

impl Action {
    pub fn name(self) -> &'static str {
        self.line().0
    }

    pub(super) fn is_open_to(self, role: Role) -> bool {
        self.line().1.contains(&role)
    }

    pub(super) fn starts_work(self) -> bool {
        self.line().2 == Effect::StartsWork
    }
}
