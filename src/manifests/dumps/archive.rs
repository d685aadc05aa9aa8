//! Opens a file that may be compressed, or a tar archive of a dump. Nothing is written to disk.

use super::parts::{CLUSTER_INFO_SIGN, Part, Tool, stem_of};
use crate::manifests::opening::{Limit, Limited};
use anyhow::{Context, Result, ensure};
use flate2::read::MultiGzDecoder;
use std::cell::Cell;
use std::io::{self, Cursor, Read};

const GZIP_SIGN: &[u8] = &[0x1f, 0x8b];
const TAR_SIGN: &[u8] = b"ustar";
const TAR_SIGN_OFFSET: usize = 257;
/// Enough of a file to find either sign.
const START_BYTES: u64 = 512;

/// With the logs, which are unpacked only to be passed over.
const UNPACKED: Limit = Limit {
    of: "unpacked, it",
    mebibytes: 16 << 10,
};
/// The files of objects are held in memory, since they come in no useful order.
const MOST_KEPT_MEBIBYTES: u64 = 1024;
/// The tar library holds a long name whole, however long it claims to be.
const ONE_HEADER: Limit = Limit {
    of: "the header of a file in it",
    mebibytes: 2,
};
const CHUNK_BYTES: u64 = 1 << 20;

pub enum Opened<'a> {
    Text(Box<dyn Read + 'a>),
    Archive(Vec<Member>),
}

/// A file of objects in an archive.
pub struct Member {
    pub path: String,
    pub part: Part,
    pub bytes: Vec<u8>,
}

/// Whether a file that starts so is compressed or an archive.
pub fn is_packed(start: &[u8]) -> bool {
    start.starts_with(GZIP_SIGN) || is_tar(start)
}

fn is_tar(start: &[u8]) -> bool {
    // Text may have the sign's letters there, but has no zero byte after a name.
    let sign = start.get(TAR_SIGN_OFFSET..).unwrap_or_default();
    sign.starts_with(TAR_SIGN) && start.contains(&0)
}

fn start_of(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    input.take(START_BYTES).read_to_end(&mut start)?;
    Ok(start)
}

pub fn open<'a>(input: impl Read + 'a) -> Result<Opened<'a>> {
    const DAMAGED: &str = "it cannot be unpacked, and may have been cut short";
    let mut input: Box<dyn Read> = Box::new(input);
    let mut start = start_of(&mut input)?;
    if start.starts_with(GZIP_SIGN) {
        input = Box::new(MultiGzDecoder::new(Cursor::new(start).chain(input)));
        start = start_of(&mut input).context(DAMAGED)?;
    }
    let is_archive = is_tar(&start);
    let input = Cursor::new(start).chain(input);
    if !is_archive {
        return Ok(Opened::Text(Box::new(input)));
    }
    let members = of_one_tool(read_members(input)?);
    ensure!(
        !members.is_empty(),
        "this archive holds no support bundle, must-gather or folder of `kubectl cluster-info dump`"
    );
    Ok(Opened::Archive(members))
}

fn read_members(input: impl Read) -> Result<Vec<Member>> {
    const DAMAGED: &str = "it cannot be unpacked";
    let input = Limited::new(Limited::new(input, UNPACKED), ONE_HEADER);
    let header_bytes = input.bytes_read.clone();
    let mut archive = tar::Archive::new(input);
    let (mut members, mut kept_bytes) = (Vec::new(), 0_u64);
    for entry in archive.entries()? {
        let mut entry = entry.context(DAMAGED)?;
        header_bytes.set(0);
        if !entry.header().entry_type().is_file() {
            continue;
        }
        let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let Some(part) = part_at(&path) else {
            copy(&mut entry, &mut io::sink(), &header_bytes).context(DAMAGED)?;
            continue;
        };
        // Each counts with its name and header, so that countless empty ones are refused too.
        let size = entry.size().saturating_add(path.len() as u64 + START_BYTES);
        kept_bytes = kept_bytes.saturating_add(size);
        ensure!(
            kept_bytes <= MOST_KEPT_MEBIBYTES << 20,
            "it holds more than {MOST_KEPT_MEBIBYTES} MiB of objects, which is the limit for an archive; unpack it first"
        );
        let mut bytes = Vec::new();
        copy(&mut entry, &mut bytes, &header_bytes).context(DAMAGED)?;
        members.push(Member { path, part, bytes });
    }
    // The checksum comes last.
    copy(&mut archive.into_inner(), &mut io::sink(), &header_bytes).context(DAMAGED)?;
    Ok(members)
}

/// Keeps a file's contents from counting as a header.
fn copy(from: &mut impl Read, to: &mut impl io::Write, header_bytes: &Cell<u64>) -> io::Result<()> {
    while io::copy(&mut from.take(CHUNK_BYTES), to)? > 0 {
        header_bytes.set(0);
    }
    Ok(())
}

/// The dump may be at any depth.
fn part_at(path: &str) -> Option<Part> {
    let steps: Vec<&str> = path.split('/').collect();
    let tools = [Tool::SupportBundle, Tool::MustGather, Tool::ClusterInfo];
    let at_any_depth = |tool| (0..steps.len()).find_map(|top| Part::at(tool, &steps[top..]));
    tools.into_iter().find_map(at_any_depth)
}

/// The other tools also save files with names such as kubectl gives, but with other contents.
fn of_one_tool(mut members: Vec<Member>) -> Vec<Member> {
    let is_sign = |member: &Member| {
        let name = member.path.rsplit('/').next();
        member.part.tool != Tool::ClusterInfo || name.and_then(stem_of) == Some(CLUSTER_INFO_SIGN)
    };
    let signs = members.iter().filter(|member| is_sign(member));
    let tool = signs.map(|member| member.part.tool).min();
    members.retain(|member| Some(member.part.tool) == tool);
    members
}
