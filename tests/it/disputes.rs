//! Sources that disagree about a movement.

use serde_json::{Value, json};

use crate::support::{
    ONE_FEED, Site,
    fintoc::{Fintoc, day, movement},
    text,
};

const ROWS: [(i64, i64, &str); 3] = [(9, -100, "FERRETERIA"), (7, -40, "TAXI"), (5, -6, "CAFETERIA")];

fn statement(has_balances: bool) -> String {
    let (mut file, mut balance) = (format!("Fecha;Glosa;Monto{}\n", if has_balances { ";Saldo" } else { "" }), 0);
    for (days_ago, amount, description) in ROWS {
        balance += amount;
        let last = if has_balances { format!(";{balance}") } else { String::new() };
        file += &format!("{};{description};{amount}{last}\n", day(days_ago));
    }
    file
}

/// A link that has been read, and the feed `files` on the same account.
async fn linked() -> (Site, Fintoc) {
    let rows = ROWS.map(|(days_ago, amount, description)| movement(description, days_ago, amount, description));
    let fintoc = Fintoc::start(vec![("CLP", rows.into())]).await;
    let site = Site::new(&fintoc.project()).await;
    site.ok("feeds sync bank").await;
    let account: String = site.sql("select name from accounts where name like 'assets:bank:%:%'").await;
    site.ok(&format!("feeds add files --currency CLP --account {account}")).await;
    (site, fintoc)
}

async fn import(site: &Site, has_balances: bool) {
    site.write("statement.csv", statement(has_balances));
    site.ok("import statement.csv --feed files").await;
}

async fn answer_the_review(site: &Site, kind: &str, answer: &str) {
    let reviews = site.list("review list").await;
    assert_eq!(Value::from_iter(reviews.iter().map(|review| review["kind"].clone())), json!([kind]));
    site.ok(&format!("review {answer} {}", text(&reviews[0]["id"]))).await;
}

/// Neither source undoes the answer, or asks again.
async fn assert_stays(site: &Site, has_balances: bool, balance: &str) {
    for _ in 0..2 {
        assert_eq!((site.list("review list").await, site.total("assets:bank").await), (vec![], balance.into()));
        site.ok("feeds sync bank").await;
        import(site, has_balances).await;
        site.ok("feeds sync bank").await;
    }
    site.ok("ledger verify").await;
}

#[tokio::test]
async fn an_old_file_does_not_bring_back_what_fintoc_reversed() {
    for (is_file_first, answer, balance) in
        [(false, "same", "-106"), (false, "different", "-146"), (true, "same", "-106")]
    {
        let (site, fintoc) = linked().await;
        if is_file_first {
            import(&site, true).await;
        }
        fintoc.bank().row("TAXI")["status"] = json!("reversed");
        site.ok("feeds sync bank").await;
        import(&site, true).await;
        assert_eq!(site.total("assets:bank").await, "-106");
        answer_the_review(&site, "withdrawn", answer).await;
        assert_stays(&site, true, balance).await;
    }
}

#[tokio::test]
async fn a_file_without_proof_that_came_before_the_reversal_is_simply_outdated() {
    let (site, fintoc) = linked().await;
    import(&site, false).await;
    fintoc.bank().row("TAXI")["status"] = json!("reversed");
    site.ok("feeds sync bank").await;
    assert_stays(&site, false, "-106").await;
}

#[tokio::test]
async fn fintocs_silence_does_not_void_what_a_statement_shows() {
    for (answer, balance) in [("same", "-146"), ("different", "-106")] {
        let (site, fintoc) = linked().await;
        import(&site, true).await;
        fintoc.bank().accounts[0].1.remove(1);
        for _ in 0..3 {
            site.ok("feeds sync bank").await;
        }
        assert_eq!(site.total("assets:bank").await, "-146");
        answer_the_review(&site, "unlisted", answer).await;
        assert_stays(&site, true, balance).await;
    }
}

#[tokio::test]
async fn a_new_amount_from_fintoc_against_a_proven_statement_is_put_to_a_person() {
    let (site, fintoc) = linked().await;
    import(&site, true).await;
    fintoc.bank().row("TAXI")["amount"] = json!(-46);
    site.ok("feeds sync bank").await;
    answer_the_review(&site, "withdrawn", "same").await;
    assert_stays(&site, true, "-152").await;
}

#[tokio::test]
async fn a_files_id_that_returns_with_another_amount_or_date_is_never_a_second_movement_unasked() {
    let file =
        |taxi: &str| format!("Fecha;Glosa;Monto;Id\n2026-06-02;FERRETERIA;-100;a1\n2026-06-04;CAFE;-5;c1\n{taxi};b1\n");
    for (taxi, answer, movements, balance) in [
        ("2026-06-03;TAXI;-46", "same", 3, "-151"),
        ("2026-06-09;TAXI;-40", "same", 3, "-145"),
        ("2026-06-09;TAXI;-40", "different", 4, "-185"),
    ] {
        let site = Site::new(ONE_FEED).await;
        site.import(file("2026-06-03;TAXI;-40"), "").await;
        site.import(file(taxi), "").await;
        assert_eq!(site.total("assets:bank").await, "-145");
        answer_the_review(&site, "changed", answer).await;
        for again in ["2026-06-03;TAXI;-40", taxi] {
            assert_eq!(site.import(file(again), "").await["duplicates"], 3, "{taxi}");
        }
        assert_eq!((site.movements("bank").await.len(), site.total("assets:bank").await), (movements, balance.into()));
        site.ok("ledger verify").await;
    }
}

#[tokio::test]
async fn a_fare_that_fintoc_gives_later_than_its_equal_is_the_statements_second() {
    for (first, second) in [("a", "z"), ("z", "a")] {
        let (site, fintoc) = linked().await;
        let (fare, end) = (day(3), day(1));
        let later = format!("{fare};COMPRA BUS;-8;-154\n{fare};COMPRA BUS;-8;-162\n{end};KIOSCO;-1;-163\n");
        site.write("statement.csv", statement(true) + &later);
        site.ok("import statement.csv --feed files").await;
        for id in [first, second] {
            fintoc.bank().accounts[0].1.push(movement(id, 3, -8, "Compra Bus"));
            site.ok("feeds sync bank").await;
        }
        assert_eq!((site.list("review list").await, site.total("assets:bank").await), (vec![], "-163".into()));
    }
}
