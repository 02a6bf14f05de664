/* Preloaded, this gives every SQLite connection the two defaults of Apple's build that a guest can feel:
 * it is defensive, and it leaves its WAL file in place when it closes. */
int sqlite3_auto_extension(void (*)(void));
int sqlite3_db_config(void *, int, ...);
int sqlite3_file_control(void *, const char *, int, void *);

static int like_apple(void *connection, char **error, const void *api) {
    int yes = 1;
    sqlite3_file_control(connection, 0, /* SQLITE_FCNTL_PERSIST_WAL */ 10, &yes);
    return sqlite3_db_config(connection, /* SQLITE_DBCONFIG_DEFENSIVE */ 1010, yes, &yes);
}

__attribute__((constructor)) static void install(void) {
    sqlite3_auto_extension((void (*)(void))like_apple);
}
