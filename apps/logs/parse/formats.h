/* The readers, one for each format. A reader gets the first line of a record and a cleared entry.
 * It returns NULL if the line is in its format, or else what is wrong, as a static phrase; the
 * entry then holds nothing of use. Readers are tried in turn, so each refuses a line of another
 * format early. */
#ifndef LOGS_FORMATS_H
#define LOGS_FORMATS_H

#include "entry.h"

typedef const char *logs_reader(logs_entry *entry, logs_text line);

logs_reader logs_read_rfc3164;
logs_reader logs_read_rfc5424;
logs_reader logs_read_access;
logs_reader logs_read_apache_error;
logs_reader logs_read_nginx_error;
logs_reader logs_read_json;
logs_reader logs_read_logfmt;
logs_reader logs_read_table;
logs_reader logs_read_layout;
logs_reader logs_read_glog;
logs_reader logs_read_crash;

/* Whether the message of a syslog record is logfmt. If not, the entry may hold a part of it. */
bool logs_read_logfmt_message(logs_entry *entry, logs_text message);

/* Adds the pairs that follow the header of a Linux audit record. */
void logs_add_audit_fields(logs_entry *entry, logs_text message);

#endif
