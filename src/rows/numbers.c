/*
 * numbers.c
 *	  Reads numbers from text, plain or as a locale writes them.
 *
 * A plain number is in the form that the server reads.  A locale's number is respelt as
 * one digit for digit, so nothing is rounded.  The locale gives the marks and the sizes
 * of the groups.  ICU's own parser is too lenient even when strict: it reads 1.234 as
 * 1234 for French, and 0.500 as 500 for Portuguese.
 */
#include "postgres.h"

#include "utils/numeric.h"

#include "rows/rows.h"

#define DIGITS "0123456789"

/* These set groups apart under any locale, since none has them as its decimal mark. */
#define NEUTRAL_SEPARATORS " '"

/* Is it digits with an optional sign, decimal point and exponent, and nothing else? */
bool
scd2_looks_numeric(const char *text)
{
	size_t digits;

	text += *text == '-' || *text == '+';
	digits = strspn(text, DIGITS);
	text += digits;
	if (*text == '.')
	{
		digits += strspn(text + 1, DIGITS);
		text += 1 + strspn(text + 1, DIGITS);
	}
	if (*text == 'e' || *text == 'E')
	{
		const char *exponent = text + 1 + (text[1] == '-' || text[1] == '+');

		if (strspn(exponent, DIGITS) > 0 && strspn(exponent, DIGITS) <= 3)
			text = exponent + strspn(exponent, DIGITS);
	}
	return digits > 0 && digits <= NUMERIC_MAX_PRECISION && *text == '\0';
}

/* Could it be some locale's number: digits, with a sign, marks or an exponent at most? */
bool
scd2_looks_like_number(const char *text)
{
	char *digits = palloc(strlen(text) + 1);
	char *end = digits;

	for (; *text != '\0'; text++)
	{
		if (strchr(".," NEUTRAL_SEPARATORS, *text) == NULL)
			*end++ = *text;
	}
	*end = '\0';
	return scd2_looks_numeric(digits);
}

/*
 * Might a locale read the text as a number or a date, otherwise than it is read now?
 * A date that starts with its year does not count, nor without a locale a plain number.
 */
bool
scd2_depends_on_locale(const char *text, bool has_locale)
{
	char *ascii = pstrdup(text);

	/* This must work without ICU.  Most such characters in a number are spaces. */
	for (char *byte = ascii; *byte != '\0'; byte++)
	{
		if (IS_HIGHBIT_SET(*byte))
			*byte = ' ';
	}
	ascii = scd2_trim(ascii);
	if (scd2_looks_like_date(ascii))
		return strspn(ascii, DIGITS) < 4;
	if (scd2_looks_numeric(ascii))
		return has_locale && strchr(ascii, '.') != NULL;
	return scd2_looks_like_number(ascii);
}

/*
 * Are these digits and separators in groups of three, but for "size" before the last?
 * The first group may be shorter, but not start with a zero.
 */
static bool
has_groups(const char *text, const char *end, int size)
{
	const char *cursor = text + strspn(text, DIGITS);
	char separator = *cursor;

	if (*text == '0' || cursor == text || cursor - text > size)
		return false;
	while (cursor < end && *cursor == separator)
	{
		int length = (int) strspn(cursor + 1, DIGITS);

		cursor += 1 + length;
		if (length != (cursor == end ? 3 : size))
			return false;
	}
	return cursor == end;
}

/* A number with thousands and decimals, as the locale writes it. */
char *
scd2_sample_number(const Locale *locale)
{
	return psprintf("1%c234%c56", locale->grouping, locale->decimal);
}

static const char *
with_sample(const char *cause, const Locale *locale)
{
	return psprintf("%s; %s writes numbers like %s", cause, locale->name,
					scd2_sample_number(locale));
}

static const char *
respell(const Locale *locale, const char *text, char **plain)
{
	const char *whole = text + (*text == '-' || *text == '+');
	char in_whole[] = "?" DIGITS NEUTRAL_SEPARATORS;
	const char *rest;
	char *end;

	if (!scd2_looks_like_number(text))
		return with_sample("it is not a number", locale);

	in_whole[0] = locale->grouping;
	rest = whole + strspn(whole, in_whole);
	if (whole + strspn(whole, DIGITS) != rest && !has_groups(whole, rest, 3) &&
		!has_groups(whole, rest, locale->group_size))
		return with_sample("its digits are wrongly grouped", locale);

	/* Scientific notation has no groups, so 1.234E5 is another locale's. */
	if (whole + strspn(whole, DIGITS) != rest && strpbrk(rest, "eE") != NULL)
		return with_sample("it has both groups and an exponent", locale);

	*plain = end = palloc(strlen(text) + 1);
	for (; text < rest; text++)
	{
		if (text < whole || strchr(DIGITS, *text) != NULL)
			*end++ = *text;
	}
	memcpy(end, rest, strlen(rest) + 1);
	if (*end == locale->decimal && strspn(end + 1, DIGITS) > 0)
		*end = '.';
	else if (*end == '.' || *end == ',')
		return with_sample("its decimal mark is wrong", locale);
	return scd2_looks_numeric(*plain)
			   ? NULL
			   : with_sample("it has a mark among its decimals", locale);
}

/*
 * Reads trimmed text as the locale of this name writes numbers, or if that is NULL as a
 * plain one.  Sets *plain and returns NULL, or returns a clause that says why it cannot.
 */
const char *
scd2_parse_number(const char *locale_name, const char *text, char **plain)
{
	const Locale *locale;

	if (locale_name == NULL)
	{
		*plain = unconstify(char *, text);
		return scd2_looks_numeric(text) ? NULL : "it is not a number";
	}
	locale = scd2_locale(locale_name);
	return respell(locale, scd2_fold_text(locale, text), plain);
}

/* Spells a plain number so that scd2_parse_number gives it back.  The name may be NULL. */
char *
scd2_spell_number(const char *locale_name, const char *plain)
{
	char *text = pstrdup(plain);
	char *point = strchr(text, '.');

	if (locale_name != NULL && point != NULL)
		*point = scd2_locale(locale_name)->decimal;
	return text;
}
