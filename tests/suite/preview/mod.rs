//! The preview, and a new project.
