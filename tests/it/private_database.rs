//! The PostgreSQL that runs when there is no `DATABASE_URL`.

use std::{fs, os::unix::fs::PermissionsExt, time::Duration};

use nix::{
    sys::signal::{Signal, kill},
    unistd::{Uid, User},
};
use sqlx::ConnectOptions;

use crate::{
    support::{ONE_FEED, Process, Site, assert_has, until},
    workers::worker,
};

fn site() -> Site {
    let site = Site::bare();
    site.write("pipelines.yaml", ONE_FEED);
    site
}

#[tokio::test]
async fn several_commands_start_it_together_in_a_long_spaced_path() {
    let mut site = Site::bare();
    // As root, this also shuts the server's user out of the folders above its own.
    fs::set_permissions(&site.folder, fs::Permissions::from_mode(0o700)).unwrap();
    site.folder = site.folder.join("Contabilidad año 2026, \"it's\" $HOME ".repeat(4)).join("x".repeat(120));
    site.write("pipelines.yaml", ONE_FEED);
    let import = async |day: u32| {
        site.write(&format!("{day}.csv"), format!("Fecha;Glosa;Monto\n{day}/03/2026;PAN;-900\n"));
        site.ok(&format!("import {day}.csv --feed bank")).await
    };
    tokio::join!(import(14), import(15), import(16), import(17));
    assert_eq!(site.movements("bank").await.len(), 4);
    assert_eq!(site.postmaster(), None);
}

#[tokio::test]
async fn it_runs_until_its_last_user_ends_even_by_kill_9() {
    let site = site();
    let (first, second) = (worker(&site).await, worker(&site).await);
    let postmaster = site.postmaster();
    first.end_by(Signal::SIGTERM).await;
    site.ok("feeds list").await;
    assert!(postmaster.is_some() && site.postmaster() == postmaster);
    second.end_by(Signal::SIGKILL).await;
    until("the server to stop", async || site.postmaster().is_none()).await;
}

#[tokio::test]
async fn it_comes_back_whole_after_everything_was_killed() {
    let site = site();
    let worker = worker(&site).await;
    site.import("Fecha;Glosa;Monto\n14/03/2026;PAN;-900\n", "").await;
    let postmaster = site.postmaster().unwrap();
    kill(site.keeper(), Signal::SIGKILL).unwrap();
    kill(postmaster, Signal::SIGKILL).unwrap();
    worker.end_by(Signal::SIGKILL).await;
    // After a reboot, the recorded pid may be any other process's.
    let stale = fs::read_to_string(site.folder.join(".habilitalo/postgres/postmaster.pid")).unwrap();
    site.write(
        ".habilitalo/postgres/postmaster.pid",
        stale.replacen(&postmaster.to_string(), &std::process::id().to_string(), 1),
    );
    assert_eq!(site.balance("assets:bank:bank").await, "-900");
    assert_eq!(site.postmaster(), None);
}

#[tokio::test]
async fn a_server_that_lost_its_keeper_still_stops() {
    let site = site();
    let worker = worker(&site).await;
    kill(site.keeper(), Signal::SIGKILL).unwrap();
    assert_eq!(worker.end_by(Signal::SIGTERM).await.status, Some(0));
    assert_eq!(site.postmaster(), None);
}

#[tokio::test]
async fn a_first_start_that_was_interrupted_is_made_again() {
    let site = site();
    site.write(".habilitalo/postgres.new/PG_VERSION", "half written");
    site.ok("feeds list").await;
}

#[tokio::test]
async fn a_server_that_cannot_start_says_why() {
    let site = site();
    site.ok("migrate").await;
    site.write(".habilitalo/postgres/postgresql.auto.conf", "shared_buffers = 'plenty'");
    assert_has(&site.refused("feeds list").await, "shared_buffers");
}

#[tokio::test]
async fn it_is_durable_and_closed_to_the_network_and_to_other_users() {
    let site = Site::with_own_server(ONE_FEED).await;
    let settings = "select array[current_setting('fsync'), current_setting('synchronous_commit'),
                                 current_setting('full_page_writes'), current_setting('listen_addresses')]";
    assert_eq!(site.sql::<Vec<String>>(settings).await, ["on", "on", "on", ""]);
    for folder in [".habilitalo", ".habilitalo/postgres"] {
        assert_eq!(site.folder.join(folder).metadata().unwrap().permissions().mode() & 0o777, 0o700);
    }
    // Even the server's own user, who can reach the socket when we are root, is not among those let in.
    let admitted: Vec<String> = site.sql("select array_agg(distinct sys_name) from pg_ident_file_mappings").await;
    let me = User::from_uid(Uid::effective()).unwrap().unwrap().name;
    assert!(admitted.iter().all(|user| [&me, "root"].contains(&user.as_str())), "{admitted:?}");
    let as_another_role = site.pool().connect_options().username("postgres");
    assert!(tokio::time::timeout(Duration::from_secs(30), as_another_role.connect()).await.unwrap().is_err());
}

#[tokio::test]
async fn without_postgres_and_offline_it_says_what_to_install() {
    let site = site();
    // Data of a version that no machine has, and a proxy of our own that hangs up on the download.
    site.write(".habilitalo/postgres/PG_VERSION", "99");
    let proxy = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut command = site.command("feeds list");
    for name in ["HTTPS_PROXY", "https_proxy", "ALL_PROXY"] {
        command.env(name, format!("http://{}", proxy.local_addr().unwrap()));
    }
    command.env_remove("NO_PROXY").env_remove("no_proxy");
    tokio::spawn(async move { while proxy.accept().await.is_ok() {} });
    let ran = Process::spawn(command).end().await;
    assert_eq!(ran.status, Some(1));
    assert_has(&ran.stderr, "PostgreSQL 99 is not on this machine. Install it (`apt-get install postgresql`");
}
