//! Secrets at rest.
//!
//! They are encrypted with data keys, which the database holds encrypted with `HABILITALO_SECRET_KEY`. Rotation
//! encrypts those few keys anew and adds one, so it is instant and no table is rewritten.

pub mod redact;
mod spellings;

use std::{
    fmt,
    sync::{Arc, PoisonError, RwLock},
};

use anyhow::{Context, Result, anyhow};
use chacha20poly1305::{
    XChaCha20Poly1305, XNonce,
    aead::{Aead, KeyInit, Payload},
};
use hmac::{Hmac, Mac};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sqlx::PgConnection;

use crate::problem::{conflict, invalid};

const MIN_KEY_CHARS: usize = 32;
const NONCE_BYTES: usize = 24;
const DATA_KEY_PURPOSE: &str = "data key";

/// Text that no log or error may show.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Secret(pub String);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[secret]")
    }
}

pub fn random_bytes<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("the system gives no randomness: {error}"))?;
    Ok(bytes)
}

pub fn hmac_sha256(key: &[u8], parts: &[&[u8]]) -> [u8; 32] {
    let mut mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    parts.iter().for_each(|part| mac.update(part));
    mac.finalize().into_bytes().into()
}

#[derive(Clone)]
pub struct Key([u8; 32]);

impl Key {
    /// `source` says where the text came from, for the error.
    pub fn from_text(text: &str, source: &str) -> Result<Self> {
        if text.chars().count() < MIN_KEY_CHARS {
            let message =
                format!("{source} needs {MIN_KEY_CHARS} characters or more; `openssl rand -hex 32` makes one");
            return Err(invalid("WEAK_SECRET_KEY", message));
        }
        Ok(Self(Sha256::digest(text).into()))
    }

    fn cipher(&self) -> XChaCha20Poly1305 {
        XChaCha20Poly1305::new(&self.0.into())
    }

    /// What is sealed for one purpose cannot be opened for another, so rows cannot be swapped.
    fn seal(&self, purpose: &str, plain: &[u8]) -> Result<Vec<u8>> {
        let nonce = random_bytes::<NONCE_BYTES>()?;
        let sealed = self.cipher().encrypt(&XNonce::from(nonce), Payload { msg: plain, aad: purpose.as_bytes() });
        Ok([&nonce[..], &sealed.map_err(|_| anyhow!("cannot encrypt"))?].concat())
    }

    fn open(&self, purpose: &str, sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, msg) = sealed.split_first_chunk::<NONCE_BYTES>()?;
        self.cipher().decrypt(&XNonce::from(*nonce), Payload { msg, aad: purpose.as_bytes() }).ok()
    }
}

/// Locked until [`Vault::unlock`]. Clones share one state.
#[derive(Clone, Default)]
pub struct Vault(Arc<RwLock<Vec<Key>>>);

impl Vault {
    /// The first key that a database meets becomes its key. With none given, it must have none.
    pub async fn unlock(&self, connection: &mut PgConnection, key: Option<&Key>) -> Result<()> {
        let mut sealed = sealed_data_keys(connection).await?;
        let Some(key) = key else {
            let message = "HABILITALO_SECRET_KEY is not set, and this database was set up with one";
            return if sealed.is_empty() { Ok(()) } else { Err(conflict("WRONG_SECRET_KEY", message)) };
        };
        if sealed.is_empty() {
            let first = sqlx::query("insert into data_keys values (0, $1) on conflict do nothing");
            first.bind(key.seal(DATA_KEY_PURPOSE, &random_bytes::<32>()?)?).execute(&mut *connection).await?;
            sealed = sealed_data_keys(connection).await?;
        }
        let keys = open_all(key, &sealed)?.into_iter().map(Key).collect();
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = keys;
        Ok(())
    }

    /// Tells whether two texts are equal, without letting anyone who reads it try guesses at the secrets in them.
    pub fn fingerprint(&self, text: &[u8]) -> [u8; 32] {
        let keys = self.0.read().unwrap_or_else(PoisonError::into_inner);
        hmac_sha256(keys.first().map_or(&[], |key| &key.0), &[text])
    }

    pub fn require_key(&self) -> Result<()> {
        self.seal("", &[]).map(drop)
    }

    pub fn seal(&self, purpose: &str, plain: &[u8]) -> Result<Vec<u8>> {
        let keys = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let message = "HABILITALO_SECRET_KEY is not set, and secrets need it; `openssl rand -hex 32` makes one";
        let newest = keys.last().ok_or_else(|| invalid("NO_SECRET_KEY", message))?;
        Ok([&u32::try_from(keys.len() - 1)?.to_be_bytes()[..], &newest.seal(purpose, plain)?].concat())
    }

    pub fn open(&self, purpose: &str, sealed: &[u8]) -> Result<Vec<u8>> {
        let keys = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let (generation, sealed) = sealed.split_first_chunk().context("a stored secret is damaged")?;
        let key = keys.get(u32::from_be_bytes(*generation) as usize);
        let key = key.context("this process must be restarted with the present HABILITALO_SECRET_KEY")?;
        key.open(purpose, sealed).context("a stored secret is damaged")
    }
}

/// Secrets stored from now on use a data key that the old key has never protected.
pub async fn rotate(connection: &mut PgConnection, old: &Key, new: &Key) -> Result<()> {
    sqlx::query("lock data_keys").execute(&mut *connection).await?;
    let mut data_keys = open_all(old, &sealed_data_keys(connection).await?)?;
    data_keys.push(random_bytes()?);
    let sealed = data_keys.iter().map(|data_key| new.seal(DATA_KEY_PURPOSE, data_key)).collect::<Result<Vec<_>>>()?;
    let store = sqlx::query(
        "insert into data_keys select position - 1, sealed from unnest($1::bytea[]) with ordinality as k (sealed, position)
         on conflict (generation) do update set sealed = excluded.sealed",
    );
    store.bind(sealed).execute(connection).await?;
    Ok(())
}

async fn sealed_data_keys(connection: &mut PgConnection) -> Result<Vec<Vec<u8>>> {
    Ok(sqlx::query_scalar("select sealed from data_keys order by generation").fetch_all(connection).await?)
}

fn open_all(key: &Key, sealed: &[Vec<u8>]) -> Result<Vec<[u8; 32]>> {
    let opened: Option<_> = sealed.iter().map(|sealed| key.open(DATA_KEY_PURPOSE, sealed)?.try_into().ok()).collect();
    opened.ok_or_else(|| {
        conflict("WRONG_SECRET_KEY", "HABILITALO_SECRET_KEY is not the key that this database was set up with")
    })
}
