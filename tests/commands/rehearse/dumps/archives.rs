//! Dumps as they are handed over.

use super::*;
use std::io::Write;

#[test]
fn an_archive_gives_the_same_answers_as_its_folder() {
    let folder = Folder::with(&[]);
    write_cluster_info(&folder, "info", &cluster(), "json");
    write_must_gather(&folder, "gather", &cluster());
    write_bundle(&folder, "bundle", &cluster());
    // It is longer than a header may be.
    folder.write("gather/gather.logs", &"a line of a log\n".repeat(200_000));
    for dump in ["info", "gather", "bundle"] {
        let (report, checked) = (drain(&folder, dump), check(&folder, dump));
        for (flags, archive) in [("-czf", "dump.tar.gz"), ("-cf", "dump.tar")] {
            folder
                .run(&format!("tar {flags} {archive} ./{dump}"))
                .succeeds();
            assert_eq!(drain(&folder, archive).0, report.0, "{dump}");
            assert_eq!(findings(&check(&folder, archive)), findings(&checked));
        }
    }
}

#[test]
fn a_compressed_file_is_read() {
    let folder = Folder::with(&[("dump.json", &cluster_info(&cluster(), "json"))]);
    let report = drain(&folder, "dump.json");
    folder.run("gzip dump.json").succeeds();
    assert_eq!(drain(&folder, "dump.json.gz").0, report.0);
    assert_has(&check(&folder, "dump.json.gz").stdout, &["2 workloads"]);
}

#[test]
fn an_archive_that_is_cut_short_or_holds_no_dump_is_refused() {
    let folder = Folder::with(&[("other/nodes.json", "{}")]);
    folder.run("tar -czf other.tar.gz other").succeeds();
    assert_has(
        &refusal(&folder, "other.tar.gz"),
        &["holds no support bundle"],
    );

    write_bundle(&folder, "bundle", &cluster());
    folder.run("tar -czf whole.tar.gz bundle").succeeds();
    let whole = std::fs::read(folder.path("whole.tar.gz")).unwrap();
    for length in [20, whole.len() / 2, whole.len() - 1] {
        std::fs::write(folder.path("cut.tar.gz"), &whole[..length]).unwrap();
        assert_has(&refusal(&folder, "cut.tar.gz"), &["cannot be unpacked"]);
    }
}

#[test]
fn an_archive_past_a_limit_is_refused() {
    let folder = Folder::with(&[]);
    for (entry_type, size, limit) in [
        (tar::EntryType::Regular, 2 << 30, "1024 MiB of objects"),
        (tar::EntryType::GNULongName, 3 << 20, "more than 2 MiB"),
    ] {
        let mut header = tar::Header::new_gnu();
        header.set_path("cluster-resources/nodes.json").unwrap();
        header.set_entry_type(entry_type);
        header.set_size(size);
        header.set_cksum();
        let mut file = std::fs::File::create(folder.path("large.tar")).unwrap();
        file.write_all(header.as_bytes()).unwrap();
        file.set_len(4 << 20).unwrap();
        assert_has(&refusal(&folder, "large.tar"), &[limit]);
    }
}
