// SPDX-License-Identifier: MIT
/* Months as journalctl and dmesg -T abbreviate them. The log's locale need not be installed. */
#include <ctype.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/health/stamp.h"

/*
 * With ASCII letters in lower case, and no final dot. "lip", "srp" and "lis" are left out, since
 * Croatian uses each for an earlier month than Polish or Czech does.
 */
/* clang-format off */
static const char *const names[] = {
	"jan jän janv ene gen tammi sty led ian oca янв січ яну Ιαν sij "
	"saus ม.ค ינו يناير jaan",
	"feb févr fev helmi lut úno febr Şub фев лют Φεβ velj vas ก.พ פבר "
	"فبراير veebr fév",
	"mar mär mars mrt maalis bře márc мар бер Μαρ març ožu kov มี.ค מרץ "
	"مارس märts",
	"apr avril abr april huhti kwi dub ápr nis апр кві Απρ d’abr tra "
	"bal เม.ย אפר أبريل avr",
	"may mai mag mei maj touko kvě máj мая тра май Μαΐ maig svi geg พ.ค "
	"מאי مايو Май",
	"jun juin giu juni kesä cze čen jún iun haz июн чер юни Ιουν juny "
	"birž jūn มิ.ย יונ يونيو juuni",
	"jul juil lug juli heinä čec júl iul tem июл лип юли Ιουλ liep jūl "
	"ก.ค יול يوليو juuli",
	"aug août ago elo sie ağu авг сер Αυγ d’ag kol avg rugp agu ส.ค אוג "
	"أغسطس",
	"sep sept set syys wrz zář szept eyl сен вер сеп Σεπ ruj rugs ก.ย "
	"ספט سبتمبر",
	"oct okt ott out loka paź říj eki окт жов Οκτ d’oct spal ต.ค אוק "
	"أكتوبر",
	"nov marras kas ноя лис ное Νοε stu lapkr พ.ย נוב نوفمبر",
	"dec dez déc dic des joulu gru pro ara дек гру Δεκ gruod ธ.ค דצמ "
	"ديسمبر dets",
};
/* clang-format on */

unsigned month_from_name(const char *name, size_t length)
{
	char word[32] = "";
	length -= length && name[length - 1] == '.';
	for (size_t i = 0; i < length && length < sizeof(word); i++)
		word[i] = (char)(isascii(name[i]) ? tolower(name[i]) : name[i]);
	for (unsigned month = 0; *word && month < COUNT(names); month++)
		if (text_lists_word(names[month], word))
			return month + 1;
	return 0;
}
