/* UTF-8 as RFC 3629 and PostgreSQL define it: no overlong forms, no surrogates, nothing past
 * U+10FFFF. Every byte of every log passes through here, so ASCII is checked many bytes at a time.
 */
#include "text.h"

#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

static const char hex_digits[] = "0123456789abcdef";

static uint64_t load_word(const char *raw)
{
    uint64_t word;
    memcpy(&word, raw, sizeof word);
    return le64toh(word);
}

static bool is_ascii_without_nul(uint64_t word)
{
    return (((word - EACH_BYTE(1)) | word) & EACH_BYTE(0x80)) == 0;
}

/* The same for a text of at least one block. Its last block may overlap the one before. */
static bool is_all_ascii(const char *text, size_t size)
{
    logs_byte_block high = {0};
    logs_byte_block block;
    for (size_t at = 0; at + sizeof block < size; at += sizeof block) {
        memcpy(&block, text + at, sizeof block);
        high |= block | (block - 1);
    }
    memcpy(&block, text + size - sizeof block, sizeof block);
    high |= block | (block - 1);
    uint64_t words[2];
    memcpy(words, &high, sizeof words);
    return ((words[0] | words[1]) & EACH_BYTE(0x80)) == 0;
}

/* The size of the character that `text` starts with; 0 if that is NUL or no character. */
static size_t character_size(logs_text text)
{
    unsigned lead = (unsigned char)logs_at(text, 0);
    if (lead < 0x80)
        return lead != 0;
    if (lead < 0xC2 || lead > 0xF4)
        return 0;
    unsigned second = (unsigned char)logs_at(text, 1);
    if ((lead == 0xE0 && second < 0xA0) || (lead == 0xED && second > 0x9F) ||
        (lead == 0xF0 && second < 0x90) || (lead == 0xF4 && second > 0x8F))
        return 0;
    size_t size = 2 + (size_t)(lead >= 0xE0) + (size_t)(lead >= 0xF0);
    for (size_t i = 1; i < size; i++)
        if (((unsigned char)logs_at(text, i) & 0xC0) != 0x80)
            return 0;
    return size;
}

static logs_text take_valid(logs_text *text)
{
    logs_text rest = *text;
    for (;;) {
        while (rest.size >= 8 && is_ascii_without_nul(load_word(rest.data)))
            logs_take_size(&rest, 8);
        /* The last word may overlap what is already checked. */
        if (rest.size < 8 && text->size >= 8 &&
            is_ascii_without_nul(load_word(text->data + text->size - 8)))
            return logs_take_size(text, text->size);
        size_t size = character_size(rest);
        if (size == 0)
            return logs_take_size(text, text->size - rest.size);
        logs_take_size(&rest, size);
    }
}

size_t logs_text_count_invalid(const char *raw, size_t size)
{
    logs_text rest = {raw, size};
    size_t count = 0;
    if (size >= sizeof(logs_byte_block) && is_all_ascii(raw, size))
        return 0;
    for (; take_valid(&rest), rest.size > 0; count++)
        logs_take_size(&rest, 1);
    return count;
}

static char *write_hex(char *out, char byte)
{
    *out++ = hex_digits[(unsigned char)byte >> 4];
    *out++ = hex_digits[(unsigned char)byte & 15];
    return out;
}

size_t logs_text_escape(const char *raw, size_t size, char *out)
{
    char *at = out;
    for (logs_text rest = {raw, size}; rest.size > 0;) {
        logs_text valid = take_valid(&rest);
        for (size_t i = 0; i < valid.size; i++) {
            if (valid.data[i] == '\\')
                *at++ = '\\';
            *at++ = valid.data[i];
        }
        if (rest.size > 0) {
            *at++ = '\\';
            *at++ = 'x';
            at = write_hex(at, logs_take_size(&rest, 1).data[0]);
        }
    }
    return (size_t)(at - out);
}

void logs_text_add_repaired(bytes *out, logs_text raw)
{
    for (;;) {
        logs_buffer_add(out, take_valid(&raw));
        if (raw.size == 0)
            return;
        logs_take_size(&raw, 1);
        logs_buffer_add(out, LOGS_TEXT("\xEF\xBF\xBD"));
    }
}

void logs_text_add_character(bytes *out, uint32_t code_point)
{
    static const unsigned char leads[] = {0x00, 0xC0, 0xE0, 0xF0};
    size_t more = (size_t)(code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    char encoded[4];
    for (size_t i = more; i > 0; i--, code_point >>= 6)
        encoded[i] = (char)(0x80 | (code_point & 0x3F));
    encoded[0] = (char)(leads[more] | code_point);
    logs_buffer_add(out, (logs_text){encoded, more + 1});
}

static bool is_colour_parameter(char c)
{
    return logs_is_digit(c) || c == ';';
}

void logs_text_add_uncoloured(bytes *out, logs_text text)
{
    for (const char *escape; (escape = memchr(text.data, '\033', text.size));) {
        logs_buffer_add(out, logs_take_size(&text, (size_t)(escape - text.data)));
        logs_text rest = text;
        bool opens = logs_take(&rest, LOGS_TEXT("\033["));
        logs_take_while(&rest, is_colour_parameter);
        if (opens && logs_take_char(&rest, 'm'))
            text = rest;
        else
            logs_buffer_add(out, logs_take_size(&text, 1));
    }
    logs_buffer_add(out, text);
}

static void add_json_escape(bytes *out, char c)
{
    static const char special[] = "\"\\\n\r\t";
    static const char letters[] = "\"\\nrt";
    char escape[] = "\\u0000";
    const char *found = memchr(special, c, sizeof special - 1);
    if (found)
        escape[1] = letters[found - special];
    else
        write_hex(escape + 4, c);
    logs_buffer_add(out, (logs_text){escape, found ? 2 : 6});
}

void logs_text_add_json(bytes *out, logs_text text)
{
    logs_text plain = logs_take_json_plain(&text);
    if (!bytes_heap_reserve(out, plain.size + 1))
        return;
    out->data[out->size] = '"';
    memcpy(out->data + out->size + 1, plain.data, plain.size);
    out->size += plain.size + 1;
    while (text.size > 0) {
        add_json_escape(out, logs_take_size(&text, 1).data[0]);
        logs_buffer_add(out, logs_take_json_plain(&text));
    }
    logs_buffer_add(out, LOGS_TEXT("\""));
}
