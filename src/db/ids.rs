//! Ids for rows that are made by the thousand.

use uuid::Uuid;

/// UUIDv7s that count up from a random start. An index takes them at its end, and each costs one addition.
pub struct OrderedIds(u128);

impl OrderedIds {
    #[expect(clippy::new_without_default, reason = "two values are never alike")]
    pub fn new() -> Self {
        // With this bit clear, no count can carry into the variant bits above it.
        Self(Uuid::now_v7().as_u128() & !(1 << 61))
    }

    pub fn next_id(&mut self) -> Uuid {
        self.0 += 1;
        Uuid::from_u128(self.0)
    }
}
