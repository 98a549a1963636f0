//! Where the secret key comes from: the environment or, for the private database, a file beside it.

use std::{
    fs::{self, File},
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use sqlx::PgConnection;

use super::setting;
use crate::{
    problem::{Problem, invalid},
    secrets::{self, Key, Vault, random_bytes},
};

const VARIABLE: &str = "HABILITALO_SECRET_KEY";
const NEW_VARIABLE: &str = "HABILITALO_NEW_SECRET_KEY";

pub struct SecretKey {
    key: Option<Key>,
    /// Set if the key is one that we generated.
    file: Option<PathBuf>,
}

fn from_environment(name: &str) -> Result<Option<Key>> {
    setting::<String>(name)?.map(|text| Key::from_text(&text, name)).transpose()
}

fn from_file(path: &Path) -> Result<Key> {
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    Key::from_text(text.trim(), &path.display().to_string())
}

/// The file appears whole or not at all, and of two commands that try at once, one wins.
fn generate(path: &Path) -> Result<()> {
    let draft = path.with_extension(format!("draft{}", std::process::id()));
    let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    writeln!(file, "{}", hex::encode(random_bytes::<32>()?))?;
    file.sync_all()?;
    let linked = fs::hard_link(&draft, path);
    fs::remove_file(draft)?;
    if !path.exists() {
        linked?;
    }
    Ok(File::open(path.parent().unwrap_or(path))?.sync_all()?)
}

impl SecretKey {
    pub async fn unlock(vault: &Vault, connection: &mut PgConnection, private_folder: Option<&Path>) -> Result<Self> {
        let given = from_environment(VARIABLE)?;
        let Some(file) = private_folder.filter(|_| given.is_none()).map(|folder| folder.join("secret.key")) else {
            return vault.unlock(connection, given.as_ref()).await.map(|()| Self { key: given, file: None });
        };
        if !file.exists() {
            // Refuses if the database was set up with a key from the environment.
            let fresh = vault.unlock(connection, None).await;
            if !file.exists() {
                fresh?;
                generate(&file)?;
            }
        }
        let next = file.with_extension("next");
        match vault.unlock(connection, Some(&from_file(&file)?)).await {
            // A rotation committed, and was cut short before it moved its file into place.
            Err(error) if error.is::<Problem>() && next.exists() => {
                vault.unlock(connection, Some(&from_file(&next)?)).await?;
                fs::rename(next, &file)?;
            }
            unlocked => unlocked?,
        }
        Ok(Self { key: Some(from_file(&file)?), file: Some(file) })
    }

    pub async fn rotate(&self, connection: &mut PgConnection) -> Result<Rotation> {
        let old = self.key.as_ref().ok_or_else(|| invalid("NO_SECRET_KEY", format!("{VARIABLE} is not set")))?;
        let (new, next_file) = match (from_environment(NEW_VARIABLE)?, &self.file) {
            (Some(new), _) => (new, None),
            (None, Some(file)) => {
                let next = file.with_extension("next");
                generate(&next)?;
                (from_file(&next)?, Some(next))
            }
            (None, None) => return Err(invalid("NO_SECRET_KEY", format!("put the new key in {NEW_VARIABLE}"))),
        };
        secrets::rotate(connection, old, &new).await?;
        Ok(Rotation { file: self.file.clone(), next_file })
    }
}

/// What is left to do to the key's file, once a rotation has committed.
pub struct Rotation {
    file: Option<PathBuf>,
    next_file: Option<PathBuf>,
}

impl Rotation {
    pub fn finish(self) -> Result<()> {
        match (self.file, self.next_file) {
            (Some(file), Some(next)) => Ok(fs::rename(next, file)?),
            (Some(file), None) => Ok(fs::remove_file(file)?),
            (None, _) => Ok(()),
        }
    }
}
