mod data; mod driver; mod error;
