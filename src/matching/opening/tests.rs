use super::*;

const FARE: i64 = -800;

/// Each row is a movement's number, a day of March and an amount.
fn download(dates: Dates, opening: Option<i64>, rows: &[(u128, u32, i64)]) -> Download {
    let sighting = |&(movement, day, amount): &(u128, u32, i64)| Sighting {
        movement: Uuid::from_u128(movement),
        date: NaiveDate::from_ymd_opt(2026, 3, day).unwrap(),
        amount: amount.into(),
        number: None,
    };
    let rows: Vec<Sighting> = rows.iter().map(sighting).collect();
    Download { dates, opening: opening.map(Decimal::from), first_day: rows[0].date, rows }
}

fn statement(opening: i64, rows: &[(u128, u32, i64)]) -> Download {
    download(Dates::Posting, Some(opening), rows)
}

fn bought(rows: &[(u128, u32, i64)]) -> Download {
    download(Dates::Purchase, None, rows)
}

fn sure(amount: i64) -> Option<Opening> {
    Some(Opening { amount: amount.into(), is_estimate: false })
}

#[test]
fn the_same_movements_by_purchase_date_leave_no_doubt() {
    let posted = statement(50_000, &[(1, 10, FARE), (2, 10, -1_111), (3, 11, FARE), (4, 13, -2_222), (5, 14, FARE)]);
    let purchases = bought(&[(1, 7, FARE), (2, 8, -1_111), (3, 9, FARE), (4, 12, -2_222), (5, 12, FARE)]);
    assert_eq!(of(vec![posted, purchases]), sure(50_000));
}

#[test]
fn downloads_that_end_within_a_statement_count_whichever_fare_is_which() {
    // Two fares came before the statement. The later download's fare was taken for the statement's first, so the
    // earlier download seems to have three that the statement lacks.
    let posted = statement(48_400, &[(1, 10, FARE), (2, 10, -1_111), (3, 11, -2_222), (4, 12, FARE), (5, 12, -3_333)]);
    let earlier = bought(&[(6, 8, FARE), (7, 9, FARE), (8, 9, FARE), (2, 9, -1_111)]);
    let later = bought(&[(3, 10, -2_222), (1, 10, FARE), (5, 11, -3_333), (4, 12, FARE), (9, 13, -4_444)]);
    assert_eq!(of(vec![posted, earlier, later]), sure(50_000));
}

#[test]
fn a_statement_inside_a_download_by_purchase_with_a_fare_near_each_end_is_an_estimate() {
    let posted = statement(49_200, &[(1, 10, -1_111), (2, 11, FARE), (3, 12, -2_222)]);
    let around = bought(&[(1, 6, -1_111), (4, 9, FARE), (2, 9, FARE), (5, 10, FARE), (3, 10, -2_222), (6, 14, -3_333)]);
    assert!(of(vec![posted, around]).unwrap().is_estimate);
}

#[test]
fn rising_references_say_which_came_first() {
    let numbered = |mut download: Download| {
        download.rows.iter_mut().for_each(|row| row.number = Some(row.movement.as_u128() as u64));
        download
    };
    let posted = statement(49_200, &[(2, 10, -1_111), (3, 11, FARE), (4, 12, -2_222)]);
    let around = bought(&[(2, 6, -1_111), (5, 9, FARE), (3, 9, FARE), (1, 9, FARE), (4, 10, -2_222), (6, 14, -3_333)]);
    assert_eq!(of(vec![numbered(posted), numbered(around)]), sure(50_000));
}

#[test]
fn a_statement_that_begins_in_mid_day_is_found_by_the_order_of_that_day() {
    let posted = statement(48_089, &[(3, 10, -2_222), (4, 10, FARE)]);
    let rows = [(1, 10, -1_111), (2, 10, FARE), (3, 10, -2_222), (4, 10, FARE), (5, 10, -3_333), (6, 11, FARE)];
    assert_eq!(of(vec![posted, download(Dates::Unnamed, None, &rows)]), sure(50_000));
}

#[test]
fn a_missing_period_and_a_surplus_fare_stay_out_of_the_opening() {
    let first = || statement(50_000, &[(1, 10, FARE), (2, 10, -1_111), (3, 12, FARE), (4, 14, -2_222)]);
    let after_a_hole = statement(40_000, &[(5, 25, -3_333)]);
    assert_eq!(of(vec![first(), after_a_hole, bought(&[(1, 9, FARE), (2, 9, -1_111)])]), sure(50_000));
    let with_a_surplus = [(1, 10, FARE), (2, 10, -1_111), (3, 12, FARE), (9, 12, FARE), (4, 14, -2_222)];
    assert_eq!(of(vec![first(), download(Dates::Unnamed, None, &with_a_surplus)]), sure(50_000));
}
