//! The PostgreSQL that users have: shared with other programs, and behind PgBouncer.
