mod compute; mod data; mod driver; mod error; mod watch;
