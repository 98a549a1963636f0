//! The files under `.habilitalo/`, and the user who owns the server's.

use std::{
    fs::{self, DirBuilder, File},
    hash::{DefaultHasher, Hash, Hasher},
    os::fd::AsRawFd,
    os::unix::{
        fs::{DirBuilderExt, MetadataExt},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result};
use nix::{
    fcntl::{FcntlArg, FdFlag, fcntl},
    unistd::{Uid, User},
};

pub struct Folder(PathBuf);

impl Folder {
    pub fn create(path: &Path) -> Result<Self> {
        let cannot = || format!("cannot use {} for the private database", path.display());
        DirBuilder::new().recursive(true).mode(0o700).create(path).with_context(cannot)?;
        let folder = Self(path.canonicalize().with_context(cannot)?);
        let ignore = folder.0.join(".gitignore");
        if !ignore.exists() {
            fs::write(ignore, "*\n").with_context(cannot)?;
        }
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn data(&self) -> PathBuf {
        self.0.join("postgres")
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("postgres.log")
    }

    pub fn users_lock(&self) -> Result<File> {
        self.lock_file("users.lock")
    }

    pub fn keeper_lock(&self) -> Result<File> {
        self.lock_file("keeper.lock")
    }

    /// Opened only to read where it exists, so that root and the project's owner can both lock it.
    fn lock_file(&self, name: &str) -> Result<File> {
        let path = self.0.join(name);
        File::open(&path).or_else(|_| File::create(&path)).with_context(|| format!("cannot open {}", path.display()))
    }

    /// The major version of PostgreSQL that made the data, if there are any.
    pub fn data_version(&self) -> Option<u32> {
        fs::read_to_string(self.data().join("PG_VERSION")).ok()?.trim().parse().ok()
    }

    /// Whom the server runs as, when that cannot be us: PostgreSQL refuses to run as root.
    pub fn unprivileged_user(&self) -> Result<Option<User>> {
        if !Uid::effective().is_root() {
            return Ok(None);
        }
        let owner = fs::metadata(self.data()).map(|data| Uid::from_raw(data.uid())).ok().filter(|uid| !uid.is_root());
        let user = match owner {
            Some(uid) => User::from_uid(uid)?,
            None => User::from_name("postgres")?.or(User::from_name("nobody")?),
        };
        let missing = format!("no unprivileged user can run the database in {}", self.data().display());
        user.context(missing).map(Some)
    }
}

/// One of PostgreSQL's programs, untouched by the caller's `PG*` variables and locale.
pub fn server_command(binaries: &Path, program: &str, user: Option<&User>) -> Command {
    let mut command = Command::new(binaries.join(program));
    command.env_clear().env("LC_ALL", "C").env("PATH", "/usr/bin:/bin").current_dir("/").stdin(Stdio::null());
    if let Some(user) = user {
        command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
    }
    command
}

/// A directory held open, which gives it a second name: short enough for a socket, and within reach of a user who
/// may not enter the directories above it.
pub struct OpenDirectory {
    pub file: File,
    path: PathBuf,
}

impl OpenDirectory {
    pub fn open(path: &Path) -> Result<Self> {
        let directory = Self { file: File::open(path)?, path: path.to_owned() };
        if !cfg!(target_os = "linux") && !directory.short_path().exists() {
            std::os::unix::fs::symlink(path, directory.short_path())?;
        }
        Ok(directory)
    }

    /// Its name for clients.
    pub fn short_path(&self) -> PathBuf {
        if cfg!(target_os = "linux") {
            return format!("/proc/{}/fd/{}", std::process::id(), self.file.as_raw_fd()).into();
        }
        let mut hasher = DefaultHasher::new();
        self.path.hash(&mut hasher);
        std::env::temp_dir().join(format!("habilitalo-{:x}", hasher.finish()))
    }

    /// Its name for a child process, which from now on inherits the descriptor, and any lock on it.
    pub fn bequeath(&self) -> Result<PathBuf> {
        fcntl(&self.file, FcntlArg::F_SETFD(FdFlag::empty()))?;
        Ok(match cfg!(target_os = "linux") {
            true => format!("/proc/self/fd/{}", self.file.as_raw_fd()).into(),
            false => self.path.clone(),
        })
    }
}
