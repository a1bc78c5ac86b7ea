//! A file that appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::{Error, Result};

/// Bytes go to a temporary file beside the target, which [`commit`](Self::commit) renames over
/// it. Dropping the value instead leaves the target as it was, so the target may be an input. On
/// Linux the temporary file has no name until then, and not even a killed process leaves it behind.
///
/// A link is followed, and a file that is replaced keeps its permissions. A device or a pipe
/// cannot be replaced, and is written directly. Writes are not buffered.
#[derive(Debug)]
pub struct OutputFile {
    file: File,
    draft: Draft,
    target: PathBuf,
}

#[derive(Debug)]
enum Draft {
    /// The file is the target itself.
    None,
    Named(TempPath),
    #[cfg(target_os = "linux")]
    Nameless,
}

impl OutputFile {
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::begin(path).map_err(|cause| Error::Write { file: path.display().to_string(), cause })
    }

    fn begin(path: &Path) -> io::Result<Self> {
        let existing = fs::metadata(path).ok();
        if existing.is_some() {
            // Also refuses a folder, and a read-only file, which a rename would replace.
            let file = File::options().write(true).open(path)?;
            if !file.metadata()?.is_file() {
                return Ok(Self { file, draft: Draft::None, target: path.to_owned() });
            }
        }
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let (file, draft) = draft_beside(&target)?;
        if let Some(existing) = existing {
            file.set_permissions(existing.permissions())?;
        }
        Ok(Self { file, draft, target })
    }

    /// Puts the finished file in its place.
    pub fn commit(self) -> Result<()> {
        let named = match self.draft {
            Draft::None => return Ok(()),
            Draft::Named(path) => Ok(path),
            #[cfg(target_os = "linux")]
            Draft::Nameless => make_beside(&self.target, |path| linux::link(&self.file, path))
                .map(|((), path)| path),
        };
        named
            .and_then(|path| Ok(path.persist(&self.target)?))
            .map_err(|cause| Error::Write { file: self.target.display().to_string(), cause })
    }
}

fn draft_beside(target: &Path) -> io::Result<(File, Draft)> {
    #[cfg(target_os = "linux")]
    if let Some(file) = target.parent().and_then(linux::nameless_file) {
        return Ok((file, Draft::Nameless));
    }
    make_beside(target, |path| File::create_new(path))
        .map(|(file, path)| (file, Draft::Named(path)))
}

/// Calls `make` with an unused, hidden name in the target's folder.
fn make_beside<T>(
    target: &Path,
    make: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<(T, TempPath)> {
    let folder = target.parent().unwrap_or(target);
    Ok(tempfile::Builder::new().prefix(".transom-").make_in(folder, make)?.into_parts())
}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;
    use std::path::{Path, PathBuf};

    use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};

    /// Not every file system has such files, and naming one takes `/proc`.
    pub fn nameless_file(folder: &Path) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = File::from(open(folder, flags, Mode::from_raw_mode(0o666)).ok()?);
        handle(&file).exists().then_some(file)
    }

    pub fn link(file: &File, path: &Path) -> io::Result<()> {
        Ok(linkat(CWD, handle(file), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }

    fn handle(file: &File) -> PathBuf {
        format!("/proc/self/fd/{}", file.as_raw_fd()).into()
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
