mod compute; mod data; mod driver; mod error; mod formats; mod pipeline; mod watch;
