/*
 * setting_table.h
 *	  The description of each setting, for the files that read and write settings by name.
 */
#ifndef SCD2_SETTING_TABLE_H
#define SCD2_SETTING_TABLE_H

#include "catalog/history.h"

typedef enum SettingType
{
	SETTING_TEXT, /* '' unsets it */
	SETTING_LIST,
	SETTING_CHOICE,
	SETTING_ZONE,
	SETTING_INTERVAL,
	SETTING_INTEGER,
	SETTING_FRACTION,
	SETTING_FLAG,	/* a bool, whose default is false */
	SETTING_AMOUNT, /* as SETTING_TEXT, but scd2_configure also takes a number */
	SETTING_NAME	/* text, of which '' is a value */
} SettingType;

/* The kinds of table on which scd2_configure can change a setting. */
#define ON_KIND(kind) (1 << (kind))
#define ON_HISTORY ON_KIND(KIND_HISTORY)
#define ON_CAPTURE ON_KIND(KIND_CAPTURE)
#define ON_GUARDED (ON_KIND(KIND_ACCUMULATE) | ON_CAPTURE | ON_KIND(KIND_LEDGER))
#define ON_ADOPTED ON_KIND(KIND_LEDGER + 1)

/* How the texts of a setting name columns, if they do. */
typedef enum Naming
{
	NAMES_NOTHING,
	NAMES_COLUMNS, /* each is a column's name, or a pattern */
	NAMES_PATHS,   /* each is a path into a column */
	NAMES_TYPED	   /* each is a column's quoted name, a space and a type */
} Naming;

typedef struct Setting
{
	const char *name;
	size_t offset;
	SettingType type;
	int argno;		  /* in scd2_track; 0 if that neither sets nor resets it */
	int configurable; /* ON_* flags */
	bool is_internal; /* users neither see nor name it */
	Naming names;
	const char *fallback; /* the default; for a list, its one element */
	const char *choices[10];
} Setting;

#define TEXT_FIELD(settings, setting)                                                    \
	(*(char **) ((char *) (settings) + (setting)->offset))
#define CHOICE_FIELD(settings, setting)                                                  \
	(*(int *) ((char *) (settings) + (setting)->offset))
#define FLAG_FIELD(settings, setting)                                                    \
	(*(bool *) ((char *) (settings) + (setting)->offset))
#define LIST_FIELD(settings, setting)                                                    \
	(*(List **) ((char *) (settings) + (setting)->offset))

/* settings.c */

/* Ends with an entry that has no name. */
extern const Setting scd2_all_settings[];

extern const Setting *scd2_find_setting(const char *name);
extern int scd2_find_choice(const char *const *choices, const char *name);
extern const char *scd2_setting_text(const Settings *settings, const Setting *setting);
extern void scd2_set_default(Settings *settings, const Setting *setting);
extern bool scd2_is_default(const Settings *settings, const Setting *setting);
extern void scd2_set_is_given(Settings *settings, const Setting *setting, bool is_given);
extern void scd2_set_text(Settings *settings, const Setting *setting, char *value);

#endif
