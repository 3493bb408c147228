/* glibc has moved what this declared to locale.h. */
#include <locale.h>
