select max(locale_count) from locales;
