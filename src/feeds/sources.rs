//! The bytes of everything imported, kept in the database so that any worker can read them again.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Result, ensure};
use futures_util::TryStreamExt;
use sha2::{Digest, Sha256};
use sqlx::{PgConnection, PgExecutor, Row};

use crate::{access::OrganizationId, problem::ProblemKind, statements::MAX_FILE_BYTES};

const CHUNK_BYTES: usize = 2 << 20;
const MAX_NAME_CHARS: usize = 255;

/// A file or a request's body.
#[derive(Clone)]
pub struct Source {
    pub name: String,
    pub bytes: Vec<u8>,
    pub sha256: [u8; 32],
}

impl Source {
    pub fn new(name: &str, bytes: Vec<u8>) -> Self {
        let mut source = Self { name: String::new(), sha256: Sha256::digest(&bytes).into(), bytes };
        source.rename(name);
        source
    }

    pub fn rename(&mut self, name: &str) {
        self.name = name.chars().filter(|c| !c.is_control()).take(MAX_NAME_CHARS).collect();
    }

    pub fn read(path: &Path) -> Result<Self> {
        let unreadable = |error| ProblemKind::Invalid.error("UNREADABLE_FILE", format!("{}: {error}", path.display()));
        let too_large = || {
            let message = format!("{}: larger than {} MiB; split it by period", path.display(), MAX_FILE_BYTES >> 20);
            ProblemKind::TooLarge.error("TOO_LARGE", message)
        };
        let file = File::open(path).map_err(unreadable)?;
        let size = file.metadata().map_err(unreadable)?.len();
        ensure!(size <= MAX_FILE_BYTES as u64, too_large());
        // A pipe states no size, so the reading is bounded too.
        let mut bytes = Vec::with_capacity(size as usize + 1);
        file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
        ensure!(bytes.len() <= MAX_FILE_BYTES, too_large());
        Ok(Self::new(&path.file_name().unwrap_or_default().to_string_lossy(), bytes))
    }

    pub(super) async fn store(&self, connection: &mut PgConnection, organization: OrganizationId) -> Result<()> {
        let insert = sqlx::query("insert into sources values ($1, $2, $3) on conflict do nothing");
        let insert = insert.bind(organization).bind(self.sha256).bind(self.bytes.len() as i64);
        if insert.execute(&mut *connection).await?.rows_affected() == 0 {
            return Ok(());
        }
        for (position, chunk) in (0_i32..).zip(self.bytes.chunks(CHUNK_BYTES)) {
            let insert = sqlx::query("insert into source_chunks values ($1, $2, $3, $4)");
            insert.bind(organization).bind(self.sha256).bind(position).bind(chunk).execute(&mut *connection).await?;
        }
        Ok(())
    }
}

pub(super) async fn load(db: impl PgExecutor<'_>, organization: OrganizationId, sha256: &[u8; 32]) -> Result<Vec<u8>> {
    let mut chunks = sqlx::query(
        "select size, bytes from sources join source_chunks using (organization_id, sha256)
         where organization_id = $1 and sha256 = $2 order by position",
    )
    .bind(organization)
    .bind(sha256)
    .fetch(db);
    let mut bytes = Vec::new();
    while let Some(chunk) = chunks.try_next().await? {
        bytes.reserve_exact(usize::try_from(chunk.try_get::<i64, _>("size")?)? - bytes.len());
        bytes.extend_from_slice(chunk.try_get("bytes")?);
    }
    Ok(bytes)
}
