//! Container image references.

use memchr::memchr;
use semver::Version;

/// The parts of `registry/path/name:tag@digest` that say which program an image holds.
#[derive(Debug, PartialEq)]
pub struct Image<'a> {
    pub repository: &'a str,
    pub tag: Option<&'a str>,
}

impl<'a> Image<'a> {
    pub fn parse(reference: &'a str) -> Self {
        let named = &reference[..memchr(b'@', reference.as_bytes()).unwrap_or(reference.len())];
        // A colon before the last slash belongs to the registry's port.
        let last = named.bytes().rposition(|byte| matches!(byte, b':' | b'/'));
        let colon = last.filter(|at| named[*at..].starts_with(':'));
        Self {
            repository: colon.map_or(named, |at| &named[..at]),
            tag: colon.map(|at| &named[at + 1..]),
        }
    }

    pub fn name(&self) -> &'a str {
        let slash = self.repository.bytes().rposition(|byte| byte == b'/');
        &self.repository[slash.map_or(0, |at| at + 1)..]
    }

    /// The repository without its registry: the part that a mirror keeps.
    pub fn path(&self) -> &'a str {
        match self.repository.split_once('/') {
            Some((host, path)) if host.contains(['.', ':']) || host == "localhost" => path,
            _ => self.repository,
        }
    }

    /// The release that the tag names. A vendor's suffix, as in `v6.3.0-build.4`, is ignored.
    pub fn version(&self) -> Option<Version> {
        let tag = self.tag?;
        let release = tag
            .strip_prefix('v')
            .unwrap_or(tag)
            .split(['-', '_', '+'])
            .next()?;
        let mut numbers = release.split('.').map(|number| number.parse::<u64>().ok());
        let (major, minor) = (numbers.next()??, numbers.next()??);
        let patch = numbers.next().unwrap_or(Some(0))?;
        numbers
            .next()
            .is_none()
            .then(|| Version::new(major, minor, patch))
    }
}
