//! The part of UCP that linkgauge uses, loaded at run time.
