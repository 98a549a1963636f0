//! OFX files that replace or delete the rows of earlier ones.

use crate::support::{Site, statement::sorted, text};

const PIPELINES: &str = "organizations: { acme: { feeds: { bank: { currency: CLP } } } }";

/// Each row is a day of March, an amount, and further tags.
fn ofx(rows: &[(u8, i32, &str)]) -> String {
    let row = |(day, amount, tags): &(u8, i32, &str)| {
        format!("<STMTTRN><DTPOSTED>202603{day:02}<TRNAMT>{amount}{tags}</STMTTRN>\n")
    };
    format!(
        "<OFX><STMTRS><CURDEF>CLP<BANKTRANLIST>{}</BANKTRANLIST></STMTRS></OFX>",
        rows.iter().map(row).collect::<String>()
    )
}

const FIRST: [(u8, i32, &str); 4] = [
    (2, -100, "<FITID>A<NAME>Pan"),
    (3, -200, "<FITID>B<NAME>Luz"),
    (4, -300, "<FITID>C<NAME>Gas"),
    (5, -400, "<FITID>D<NAME>Agua"),
];
const CORRECTIONS: [(u8, i32, &str); 3] = [
    (6, -110, "<FITID>E<CORRECTFITID>A<CORRECTACTION>REPLACE<NAME>Pan"),
    (6, -200, "<FITID>F<CORRECTFITID>B<CORRECTACTION>DELETE<NAME>Luz"),
    (4, -300, "<FITID>C<CORRECTFITID>C<CORRECTACTION>REPLACE<NAME>Gas licuado"),
];

async fn amounts(site: &Site) -> Vec<String> {
    assert_eq!(site.list("review list").await.len(), 0);
    sorted(site.movements("bank").await.into_iter().map(|(_, amount)| amount).collect())
}

#[tokio::test]
async fn a_correction_holds_in_any_order_and_no_old_file_brings_the_row_back() {
    let (first, corrections, both) = (ofx(&FIRST), ofx(&CORRECTIONS), ofx(&[&FIRST[..], &CORRECTIONS].concat()));
    for files in [vec![&first, &corrections], vec![&corrections, &first], vec![&both], vec![&first, &both]] {
        let site = Site::new(PIPELINES).await;
        for file in files {
            site.import(file, "").await;
        }
        assert_eq!(amounts(&site).await, ["-110", "-300", "-400"]);
        for again in [ofx(&FIRST[..3]), format!("{corrections}\n"), corrections.clone()] {
            site.import(again, "").await;
            assert_eq!(amounts(&site).await, ["-110", "-300", "-400"]);
        }
        site.ok("review rematch").await;
        assert_eq!(amounts(&site).await, ["-110", "-300", "-400"]);
        site.ok("ledger verify").await;
    }
}

#[tokio::test]
async fn undoing_the_correction_brings_the_rows_back() {
    let site = Site::new(PIPELINES).await;
    site.import(ofx(&FIRST), "").await;
    let correction = site.import(ofx(&CORRECTIONS), "").await;
    site.ok(&format!("imports undo {}", text(&correction["importId"]))).await;
    site.import(ofx(&FIRST[..3]), "").await;
    assert_eq!(amounts(&site).await, ["-100", "-200", "-300", "-400"]);
    site.ok("ledger verify").await;
}
