#include "db/address.h"

#include <stdio.h>
#include <string.h>

bool belay__db_address_is_postgres(const char *address)
{
    return strncmp(address, "postgresql://", 13) == 0 || strncmp(address, "postgres://", 11) == 0;
}

bool belay__db_address_may_be_secret(const char *text)
{
    return strstr(text, "://") || strstr(text, "password=") || strstr(text, "dbname=");
}

const char *belay__db_address_setting(const PQconninfoOption *settings, const char *key)
{
    for (; settings->keyword; settings++)
        if (strcmp(settings->keyword, key) == 0 && settings->val)
            return settings->val;
    return "";
}

static bool name_url(const char *url, char *name, size_t name_size)
{
    PQconninfoOption *settings = PQconninfoParse(url, NULL);
    if (!settings)
        return false;
    const char *host = belay__db_address_setting(settings, "host");
    const char *port = belay__db_address_setting(settings, "port");
    const char *dbname = belay__db_address_setting(settings, "dbname");
    /* An unescaped @ or / puts the rest of a password into one of these, which errors quote. */
    bool valid = !(*host && strchr(host + 1, '@')) && !port[strspn(port, "0123456789,")] &&
                 !strchr(dbname, '@');
    if (valid)
        snprintf(name, name_size, "postgresql://%s%s%s/%s", host,
                 port[strspn(port, ",")] ? ":" : "", port[strspn(port, ",")] ? port : "", dbname);
    PQconninfoFree(settings);
    return valid;
}

const char *belay__db_address_parse(const char *address, char *name, size_t name_size)
{
    if (belay__db_address_is_postgres(address))
        return name_url(address, name, name_size)
                   ? NULL
                   : "not a valid postgresql:// URL; in a password, write @ / % as %40 %2F %25";
    if (!*address || belay__db_address_may_be_secret(address) || strcmp(address, ":memory:") == 0)
        return "expected the path of a SQLite file, or a postgresql:// URL";
    snprintf(name, name_size, "%s", address);
    return NULL;
}
