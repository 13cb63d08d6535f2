//! A small library, its binding, and what comes of each way in which the two can differ.

use std::ffi::c_int;
use std::path::Path;

use linkgauge_dylib::{binding, call};
use linkgauge_tests::c_library;
use tempfile::TempDir;

const HEADER: &str = "#include <stddef.h>
    enum { LIMIT = 9 };
    typedef struct { int width; long height; } Exact;
    typedef struct { long mask; long later; } Growing;
    int halve(int even, size_t *half);
    void newer(void);";

const HALVE: &str = "int halve_2(int even, long *half) { *half = even / 2; return even % 2; }";

binding! {
    const LIMIT: c_int = 9;
    struct Exact { width: c_int, height: i64 }
    struct Growing { mask: i64, rest: [u64; 3] }
    fn halve(c_int, *mut usize) -> c_int;
    optional fn newer();
}

fn load(file: &Path, suffix: &str) -> Result<Api, String> {
    // SAFETY: the tests make the file, with these functions.
    unsafe { Api::load(file, suffix) }.map_err(|error| error.to_string())
}

#[test]
fn a_call_gives_its_result_or_its_name_and_status() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("libhalve.so");
    let Some(()) = c_library(HALVE, &file) else { return };
    let link = folder.path().join("link.so");
    std::os::unix::fs::symlink(&file, &link).unwrap();
    let api = load(&link, "_2").unwrap();
    assert_eq!(api.file(), file.canonicalize().unwrap());
    let mut half = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { call!(api, halve(8, &mut half)) }.unwrap();
    assert_eq!(half, 4);
    // SAFETY: as above.
    let failed = unsafe { call!(api, halve(7, &mut half)) }.unwrap_err();
    assert_eq!(failed.to_string(), "halve failed with status 1");
}

#[test]
fn a_missing_file_or_function_is_named_and_an_optional_one_is_done_without() {
    let folder = TempDir::new().unwrap();
    let old = folder.path().join("libold.so");
    let absent = format!("{} does not load: cannot open shared object file", old.display());
    assert!(load(&old, "_2").err().unwrap().starts_with(&absent));
    let Some(()) = c_library(HALVE, &old) else { return };
    assert_eq!(load(&old, "_3").err().unwrap(), format!("{} lacks halve_3", old.display()));
    assert!(load(&old, "_2").unwrap().newer.is_none());
    let new = folder.path().join("libnew.so");
    c_library(&format!("{HALVE} void newer_2(void) {{}}"), &new);
    assert!(load(&new, "_2").unwrap().newer.is_some());
}

#[test]
fn each_difference_from_the_header_is_found() {
    claims().hold_for(HEADER, &[]);
    for (right, wrong, named) in [
        ("LIMIT = 9", "LIMIT = 8", "LIMIT"),
        ("int width;", "short width;", "Exact.width"),
        ("int width; long height;", "long height; int width;", "Exact.height"),
        ("long height;", "long height; int depth;", "the size of Exact"),
        ("long later;", "long later[4];", "the size of Growing"),
        ("int halve", "char halve", "halve"),
        ("int even", "long even", "halve"),
        ("int even", "float even", "halve"),
        ("size_t *half", "int *half", "halve"),
        ("size_t *half", "size_t half", "halve"),
        ("newer(void)", "newer(int)", "newer"),
    ] {
        let errors = claims().errors(&HEADER.replace(right, wrong), &[]);
        assert!(errors.contains(&format!("{named} differs")), "{wrong}: {errors}");
    }
}
