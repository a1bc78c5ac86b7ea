mod builder;
mod explain;
mod files;
mod operators;
mod session;
mod sql_files;
mod window_reference;
