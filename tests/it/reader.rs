//! The statement reader, through its public interface. The fixtures are model-made, and no bank issued them.

mod accounting;
mod exchange;
mod files;
mod pages;
mod periods;
mod properties;
mod refusals;
mod tables;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use habilitalo::statements::{self, AccountKind, Conventions, Options, Profile, Reading, Refusal, Settings, Statement};

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn fixture(name: &str) -> Vec<u8> {
    fs::read(in_repository("tests/fixtures/statements").join(name)).unwrap()
}

fn profile_files() -> impl Iterator<Item = PathBuf> {
    fs::read_dir(in_repository("connectors/csv-v1/profiles")).unwrap().map(|entry| entry.unwrap().path())
}

static PROFILES: LazyLock<Vec<Profile>> = LazyLock::new(|| {
    let declarations = profile_files().filter(|path| path.extension().is_some_and(|extension| extension == "yaml"));
    declarations.map(|path| serde_yaml::from_slice(&fs::read(path).unwrap()).unwrap()).collect()
});

#[derive(Clone, Copy, Default)]
struct Feed {
    currency: &'static str,
    kind: AccountKind,
    config: &'static str,
    remembered: Conventions,
    known_account_number: Option<&'static str>,
    ignore_balances: bool,
    partial: bool,
}

fn account(currency: &'static str) -> Feed {
    Feed { currency, ..Feed::default() }
}

fn card(currency: &'static str) -> Feed {
    Feed { kind: AccountKind::Card, ..account(currency) }
}

impl Feed {
    fn with(self, config: &'static str) -> Self {
        Self { config, ..self }
    }

    fn read(self, file: impl AsRef<[u8]>) -> Result<Statement, Refusal> {
        let settings: Settings = serde_yaml::from_str(&format!("{{ {} }}", self.config)).unwrap();
        let options = Options {
            currency: self.currency.parse().unwrap(),
            kind: self.kind,
            today: "2026-12-31".parse().unwrap(),
            zone: chrono_tz::America::Santiago,
            settings: &settings,
            remembered: self.remembered,
            known_account_number: self.known_account_number,
            profiles: &PROFILES,
            ignore_balances: self.ignore_balances,
            partial: self.partial,
        };
        statements::read(file.as_ref(), &options)
    }

    /// The movements as `03-02 -4500 Kiosco | …`, or the refusal as `CODE@line`. The year shows unless it is 2026.
    fn outcome(self, file: impl AsRef<[u8]>) -> String {
        let statement = match self.read(file) {
            Ok(statement) => statement,
            Err(Refusal { code, line: Some(line), .. }) => return format!("{code}@{line}"),
            Err(Refusal { code, .. }) => return code.into(),
        };
        let rows = statement.rows().filter_map(|row| match row.reading {
            Reading::Movement(movement) => {
                let date = movement.date.map(|date| date.to_string().replace("2026-", "")).unwrap_or_default();
                let instalment =
                    movement.instalment.map(|(number, of)| format!(" [{number}/{of}]")).unwrap_or_default();
                let pending = if movement.pending { " [pending]" } else { "" };
                Some(format!("{date} {} {}{instalment}{pending}", movement.amount, movement.description))
            }
            Reading::Unreadable(_) => Some(format!("unreadable@{}", row.line)),
            Reading::Skipped(_) => None,
        });
        rows.map(|row| row.trim().to_owned()).collect::<Vec<_>>().join(" | ")
    }
}

/// Reports every case that fails, not only the first.
fn expect(cases: &[(Feed, &str, &str)]) {
    let failure = |(feed, file, expected): &(Feed, &str, &str)| {
        let found = feed.outcome(file);
        (found != *expected)
            .then(|| format!("{file}\nexpected: {expected}\nfound:    {found} {:?}\n", feed.read(file).err()))
    };
    let failures: Vec<_> = cases.iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// The opening balance, then the end-of-day balances.
fn balances(statement: &Statement) -> Vec<String> {
    let stated = statement.opening.iter().chain(&statement.balances);
    stated.map(|balance| format!("{} {}", balance.date.format("%m-%d"), balance.amount)).collect()
}
