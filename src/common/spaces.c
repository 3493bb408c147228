/*
 * spaces.c
 *	  Says which characters are spaces, and trims names and values of them.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "common/common.h"

#define ASCII_SPACES " \t\n\r\f\v"

/*
 * What spreadsheets also leave around a value, in UTF-8: the no-break spaces U+00A0,
 * U+2007 and U+202F, the thin, zero-width and ideographic spaces, and a byte-order mark.
 */
#define WIDE_SPACES                                                                      \
	"\xC2\xA0\xE2\x80\x87\xE2\x80\xAF\xE2\x80\x89\xE2\x80\x8B\xE3\x80\x80\xEF\xBB\xBF"

/* The characters that count as spaces in this database. */
const char *
scd2_spaces(void)
{
	return GetDatabaseEncoding() == PG_UTF8 ? ASCII_SPACES WIDE_SPACES : ASCII_SPACES;
}

/* The bytes of the space that a text starts or ends with, or 0.  It must not be empty. */
static inline size_t
space_length(const char *text, size_t length, bool at_end)
{
	char byte = text[at_end ? length - 1 : 0];

	if (!IS_HIGHBIT_SET(byte))
		return byte == ' ' || (byte >= '\t' && byte <= '\r');
	for (const char *space = scd2_spaces() + strlen(ASCII_SPACES); *space != '\0';)
	{
		size_t size = pg_utf_mblen((const unsigned char *) space);

		if (size <= length &&
			memcmp(at_end ? text + length - size : text, space, size) == 0)
			return size;
		space += size;
	}
	return 0;
}

/* How many of a text's bytes are leading spaces?  It need not end in a zero byte. */
size_t
scd2_leading_spaces(const char *text, size_t length)
{
	size_t skipped = 0;
	size_t size;

	while (skipped < length &&
		   (size = space_length(text + skipped, length - skipped, false)) > 0)
		skipped += size;
	return skipped;
}

/* As scd2_trim, for a text that need not end in a zero byte. */
char *
scd2_trim_bytes(const char *text, size_t length)
{
	size_t size = scd2_leading_spaces(text, length);
	char *copy;

	text += size;
	length -= size;
	while (length > 0 && (size = space_length(text, length, true)) > 0)
		length -= size;
	copy = palloc(length + 1);
	copy[length] = '\0';
	return memcpy(copy, text, length);
}

/* Returns a copy without leading and trailing spaces. */
char *
scd2_trim(const char *text)
{
	return scd2_trim_bytes(text, strlen(text));
}
