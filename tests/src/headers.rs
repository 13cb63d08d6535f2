//! Checks a `dylib::binding!` against its library's real header, by static assertions in C++.

use std::any::type_name;
use std::fmt::Write as _;
use std::path::PathBuf;

use crate::needs::skip;
use crate::programs::{command, target};

/// `Type` is the Rust side's view of an argument or a result. A pointee of 0 stands for any.
const PRELUDE: &str = "
#include <cstddef>
#include <type_traits>
namespace claims {
template <size_t size, bool pointer, bool floating, size_t pointee> struct Type {};
template <class T, size_t size, bool pointer, bool floating, size_t pointee>
constexpr bool fits(Type<size, pointer, floating, pointee>) {
    if constexpr (std::is_void_v<T>) return size == 0;
    else if constexpr (std::is_pointer_v<T> && pointee != 0) return sizeof(std::remove_pointer_t<T>) == pointee;
    else return sizeof(T) == size && std::is_pointer_v<T> == pointer && std::is_floating_point_v<T> == floating;
}
template <class R, class... A, class Result, class... Arguments>
constexpr bool declared(R (*)(A...), Result result, Arguments... arguments) {
    if constexpr (sizeof...(A) != sizeof...(Arguments)) return false;
    else return fits<R>(result) && (fits<A>(arguments) && ...);
}
}
";

/// Defines `claims()`. `dylib::binding!` calls it with what it has declared.
#[macro_export]
macro_rules! claims {
    (
        [$($constant:ident)*] [$($struct:ident { $($field:ident: $type:ty),* })*]
        $($function:ident($($input:ty),*) ($($output:ty)?))*
    ) => {
        pub fn claims() -> $crate::Claims {
            let mut claims = $crate::Claims::default();
            $(claims.value(stringify!($constant), $constant.into());)*
            $(claims.layout(stringify!($struct), size_of::<$struct>(), &[
                $((stringify!($field), std::mem::offset_of!($struct, $field), size_of::<$type>())),*
            ]);)*
            $(claims.function(stringify!($function), &[
                $crate::Claims::describe::<($($output)?)>(), $($crate::Claims::describe::<$input>()),*
            ]);)*
            claims
        }
    };
}

/// What the Rust side takes to be true of a header.
#[derive(Default)]
pub struct Claims {
    assertions: String,
    /// Each function's name, and its result and arguments.
    functions: Vec<(&'static str, String)>,
    suffix: &'static str,
}

impl Claims {
    fn assert(&mut self, condition: &str, subject: &str) {
        self.assertions += &assertion(condition, subject);
    }

    pub fn value(&mut self, expression: &str, value: i128) {
        self.assert(&format!("(__int128)({expression}) == {value}"), expression);
    }

    /// Each field is a name, an offset and a size.
    pub fn layout(&mut self, name: &str, size: usize, fields: &[(&str, usize, usize)]) {
        let padded = fields.last().is_some_and(|(field, ..)| *field == "rest");
        let relation = if padded { "<=" } else { "==" };
        self.assert(&format!("sizeof({name}) {relation} {size}"), &format!("the size of {name}"));
        for (field, offset, size) in &fields[..fields.len() - usize::from(padded)] {
            let place = format!("offsetof({name}, {field}) == {offset}");
            let extent = format!("sizeof({name}::{field}) == {size}");
            self.assert(&format!("{place} && {extent}"), &format!("{name}.{field}"));
        }
    }

    /// `types` are from [`Self::describe`]: the result's, then each argument's.
    pub fn function(&mut self, name: &'static str, types: &[String]) {
        self.functions.push((name, types.join(", ")));
    }

    /// What decides how a `T` is passed, and the size of the number or pointer that it points to.
    pub fn describe<T>() -> String {
        let name = type_name::<T>();
        let target = name.strip_prefix("*mut ").or(name.strip_prefix("*const "));
        let pointee = match target {
            Some("i16" | "u16") => 2,
            Some("i32" | "u32" | "f32") => 4,
            Some("i64" | "u64" | "f64" | "isize" | "usize") => 8,
            Some(target) if target.starts_with('*') => size_of::<usize>(),
            _ => 0,
        };
        let floating = matches!(name, "f32" | "f64");
        format!("claims::Type<{}, {}, {floating}, {pointee}>()", size_of::<T>(), target.is_some())
    }

    /// For a library that is loaded with a suffix to its symbols.
    pub fn with_suffix(self, suffix: &'static str) -> Self {
        Self { suffix, ..self }
    }

    /// What the compiler has against the claims, after the C++ text `header`. Empty if they hold.
    pub fn errors(&self, header: &str, includes: &[PathBuf]) -> String {
        let mut source = format!("{header}\n{PRELUDE}{}", self.assertions);
        for (name, types) in &self.functions {
            let condition = format!("claims::declared({name}{}, {types})", self.suffix);
            write!(source, "{}", assertion(&condition, name)).unwrap();
        }
        let file = tempfile::NamedTempFile::with_suffix(".cpp").unwrap();
        std::fs::write(&file, source).unwrap();
        let mut compiler = command("c++", "-std=c++17 -fsyntax-only -w");
        compiler.args(includes.iter().map(|folder| format!("-I{}", folder.display())));
        let output = compiler.arg(file.path()).output().expect("c++ is installed");
        match output.status.success() {
            true => String::new(),
            false => format!("{}\n{}", output.status, String::from_utf8_lossy(&output.stderr)),
        }
    }

    #[track_caller]
    pub fn hold_for(&self, header: &str, includes: &[PathBuf]) {
        let errors = self.errors(header, includes);
        assert!(errors.is_empty(), "the binding does not match its header: {errors}");
    }
}

fn assertion(condition: &str, subject: &str) -> String {
    format!("static_assert({condition}, \"{subject} differs\");\n")
}

/// Whether the compiler finds `header` by itself, or through `CPATH`.
pub fn has_header(header: &str) -> bool {
    Claims::default().errors(&format!("#include <{header}>"), &[]).is_empty()
}

/// The folder `path` among the wheels that `./dev test` installs in `venv` of the target folder.
pub fn need_wheel(venv: &str, path: &str) -> Option<PathBuf> {
    let pythons = std::fs::read_dir(target().join(venv).join("lib")).into_iter().flatten();
    let mut folders =
        pythons.flatten().map(|python| python.path().join("site-packages").join(path));
    let found = folders.find(|folder| folder.is_dir());
    found.or_else(|| skip(&format!("{venv} has no {path}; `./dev test` installs it")))
}
