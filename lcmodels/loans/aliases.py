"""The alias table: the other names under which files give each column of the column table."""

import re
from typing import NamedTuple


class Aliases(NamedTuple):
    """The alternative names of one column, separated by spaces. Letter case and punctuation are ignored.

    Attributes:
        strict: Names that identify the column in any file, with no mapping.
        bare_tape: Names that identify it only in a bare tape: a file of open loans with balances but no payments.
        loose: Names that only suggest it, for a proposed mapping that the user reviews. Their words may come in any
            order. ">" starts a less preferred tier, and repeating a strict or bare_tape name there demotes it.
    """

    strict: str = ""
    bare_tape: str = ""
    loose: str = ""


ALIASES = {
    "out_prncp": Aliases(
        bare_tape="balance current_balance principal_balance outstanding_balance outstanding_principal "
        "principal_outstanding remaining_principal remaining_balance upb",
        loose="my_principal_outstanding my_outstanding my_balance my_principal_balance my_current_balance "
        "investment_outstanding > current_principal current_principal_balance outstanding_principal_balance "
        "current_upb current_actual_upb actual_ending_upb ending_principal ending_principal_balance "
        "principal_outstanding_due restschuld restkapital > current_balance outstanding_balance "
        "current_outstanding_balance ending_balance closing_balance cutoff_balance "
        "reporting_period_actual_ending_balance > balance outstanding account_balance last_upb exposure",
    ),
    "age": Aliases(
        bare_tape="age age_months age_in_months loan_age months_on_book mob seasoning",
        loose="months_since_origination months_since_issue months_seasoned",
    ),
    "int_rate": Aliases(
        "interest_rate rate",
        bare_tape="coupon note_rate",
        loose="original_interest_rate original_rate original_coupon coupon note_rate coupon_rate original_note_rate "
        "contractual_interest_rate tipo_interest > current_interest_rate current_rate current_coupon current_note_rate "
        "lending_rate borrower_rate borrower_interest_rate reporting_period_interest_rate tin > rate interest "
        "> apr",
    ),
    "term": Aliases(
        bare_tape="term_months original_term",
        loose="term_length loan_length original_length repayment_term repayment_period contractual_term "
        "original_term_maturity > number_installments number_scheduled_payments loan_period",
    ),
    "loan_amnt": Aliases(
        "loan_amount amount",
        bare_tape="original_balance original_amount original_principal",
        loose="requested_amount requested_principal > loan_amount loan_size credit_amount > approved_amount "
        "gross_approved > "
        "original_balance original_amount original_principal original_principal_balance original_upb "
        "borrowed_amount > amount principal > funded_amount funded funded_principal",
    ),
    "grade": Aliases(
        bare_tape="rating", loose="risk_grade credit_grade credit_risk_grade internal_grade risk_category"
    ),
    "loan_status": Aliases(
        bare_tape="status",
        loose="current_status account_status latest_status final_status mis_status status_description > "
        "payment_status repayment_status performance_status outcome disposition zero_balance_code "
        "zero_balance_reason zero_balance > late_status current_late_status state",
    ),
    "days_past_due": Aliases(
        bare_tape="dpd",
        loose="days_late days_past_due debt_days_primary > months_late months_past_due late_status late_bucket "
        "dpd_bucket days_late_bucket days_past_due_bucket aging_bucket",
    ),
    "issue_d": Aliases(
        "issue_date",
        bare_tape="origination_date",
        loose="funded issue original book drawn_down > loan_date start open loan_accepted > approved",
    ),
    "snapshot": Aliases(
        bare_tape="as_of as_of_date snapshot",
        loose="cutoff data_cutoff data_cut_off cut_off pool_cutoff snapshot as_of reporting_as_of reporting_as_of_eod "
        "reporting_period_ending period_ending reporting_period monthly_reporting_period > reporting extract",
    ),
    "id": Aliases(
        "loan_id",
        loose="loan_number asset_number asset_id loan_sequence_number new_underlying_exposure_id encrypted_loan_id "
        "> id account_id account_number > account",
    ),
    "list_d": Aliases("listing_date"),
    "funded_amnt": Aliases(
        "funded_amount",
        loose="funded funded_principal > original_balance original_amount original_principal "
        "original_principal_balance original_upb > loan_amount > amount",
    ),
    "installment": Aliases(
        "instalment",
        loose="monthly_payment monthly_installment scheduled_payment scheduled_monthly_payment original_payment "
        "original_monthly_payment p_and_i p_and_i_payment > payment payment_due due_this_period "
        "reporting_period_scheduled_payment",
    ),
    "total_pymnt": Aliases(
        "total_payment",
        loose="total_paid amount_paid paid_date payments_paid total_payments payments_date cash_paid "
        "borrower_has_paid > paid",
    ),
    "last_pymnt_d": Aliases(
        "last_payment_date",
        loose="last_payment last_paid latest_payment most_recent_payment last_payment_paid last_paid_installment",
    ),
    "addr_state": Aliases("address_state state", loose="property_state geographic_location"),
    "zip_code": Aliases("addr_zip address_zip", loose="zip postal_code"),
    "fico_range_low": Aliases(
        "fico", loose="fico_low fico_score fico_range credit_score credit_score_low bureau_score cscore_b"
    ),
    "annual_inc": Aliases(
        "annual_income income",
        loose="monthly_income total_income total_monthly_income total_annual_income stated_income primary_income",
    ),
    "dti": Aliases("debt_to_income_ratio", loose="dti_ratio debt_income"),
    "emp_length": Aliases("employment_length", loose="employment_term employment_years employment_months"),
    "annual_inc_joint": Aliases("annual_income_joint"),
    "earliest_cr_line": Aliases("earliest_credit_line_date", loose="earliest_credit_account earliest_credit"),
    "inq_last_6mths": Aliases("inquiries_in_last_6_months", loose="inquiries_6_months"),
    "delinq_2yrs": Aliases("delinquencies_in_last_2_years"),
    "open_acc": Aliases("open_accounts"),
    "total_acc": Aliases("total_accounts"),
    "pub_rec": Aliases("public_records"),
    "revol_bal": Aliases("revolving_balance"),
    "revol_util": Aliases("revolving_utilization"),
    "acc_now_delinq": Aliases("accounts_now_delinquent"),
    "delinq_amnt": Aliases("delinquent_amount"),
    "mths_since_last_delinq": Aliases("months_since_last_delinquency"),
    "mths_since_last_record": Aliases("months_since_last_record"),
    "mths_since_recent_inq": Aliases("months_since_last_inquiry"),
    "mths_since_recent_bc": Aliases("months_since_recent_bank_card"),
    "mths_since_recent_revol_delinq": Aliases("months_since_recent_revolving_delinquency"),
    "acc_open_past_24mths": Aliases("accounts_open_in_past_24_mths"),
    "mort_acc": Aliases("mortgage_accounts"),
    "tot_cur_bal": Aliases("to_cur_bal"),
    "tot_hi_cred_lim": Aliases("to_hi_cred_lim"),
    "total_bal_ex_mort": Aliases("total_balance_excluding_mortgage"),
    "total_bc_limit": Aliases("total_bank_card_limit"),
    "bc_open_to_buy": Aliases("bank_cards_amount_open_to_buy"),
    "bc_util": Aliases("bank_cards_utilization_ratio"),
    "percent_bc_gt_75": Aliases("percent_of_bank_cards_over_75_percent_util"),
    "num_accts_ever_120_pd": Aliases("num_accts_ever_120_ppd"),
    "num_bc_sats": Aliases("num_bc_stats"),
    "num_sats": Aliases("num_stats"),
    "open_act_il": Aliases("open_il_6m"),
    "total_cu_tl": Aliases("total_fi_tl"),
    "invested": Aliases(loose="my_investment my_stake my_share my_amount investment"),
    "note_id": Aliases(loose="note_number investment_id"),
    "remaining_term": Aliases(
        loose="remaining_term_maturity months_remaining months_maturity remaining_months_maturity "
        "remaining_months_legal_maturity > payments_remaining installments_remaining"
    ),
    "maturity_d": Aliases(loose="maturity original_maturity"),
    "default_d": Aliases(loose="default chargeoff charge_off write_off"),
    "closed_d": Aliases(loose="closed zero_balance zero_balance_effective payoff"),
    "total_rec_prncp": Aliases(loose="principal_paid principal_payments_made"),
    "total_rec_int": Aliases(loose="interest_paid interest_payments_made interest_and_penalty_payments_made"),
    "total_rec_late_fee": Aliases(loose="late_fees_paid"),
    "recoveries": Aliases(loose="post_charge_off_recoveries post_chargeoff_recoveries debt_sale_proceeds"),
    "collection_recovery_fee": Aliases(
        loose="collection_fees collection_costs recoveries_fees recoveries_costs agency_commission"
    ),
    "last_credit_pull_d": Aliases(loose="last_credit_pull bureau_refresh"),
    "currency": Aliases(loose="currency_code currency_denomination"),
    "sub_grade": Aliases(loose="risk_sub_grade"),
    "purpose": Aliases(loose="use_of_loan"),
    "home_ownership": Aliases(loose="home_status"),
    "fico_range_high": Aliases(loose="fico_high credit_score_high"),
}

# For proposals: each word of the aliases, followed by its abbreviations and its German, Spanish and French forms.
WORD_VARIANTS = """
account accounts acct accts acc line lines | actual act | age seasoning | amount amt amnt betrag summe hoehe hohe
importe monto montant | annual ann yearly pa anual annuel jahres | approved approval appv sanctioned | balance bal saldo
solde encours | basis bp bps | book booked booking | borrowed | borrower borr obligor applicant customer | cents cent |
chargeoff chgoff chargedoff | charge chg charged | closed close | code cd | collection coll | costs cost | credit cr |
current curr cur actuel aktuell aktueller | date dt dte datum fecha | days day tage dias jours | default defaulted |
earliest oldest first | employment emp employed | ending end endg | fees fee | funded funding disbursed disbursal
disbursement disb financed advanced advance lent auszahlung auszahlungs desembolso deblocage | grade grd rating tier
band bonitat calificacion | gross gr brutto | home housing | id identifier key ref reference | income inc einkommen
ingresos revenu | inquiries inq enquiries | installment instalment inst emi monatsrate cuota mensualite echeance |
installments instalments cuotas | interest int zins zinsen interes interet | investment investments invested | issue
issued issuance emision concesion octroi | last lst | late overdue arrears delinquent delinquency delinq delq dlq dq
mora atraso retard verzug | loan ln contract kredit darlehen darlehens vertrags prestamo credito pret | maturity mat
matr vencimiento | monthly mthly mensual mensuel monatlich monatliche | months month mos mths mth mo m monate monaten
meses mois | number no num nbr nr nummer numero | open opened | original orig origination originated origin initial
inicial | outstanding remaining rem remng out os unpaid left rest restant restante pendiente vivo ausstehend
ausstehender | paid pd received rec rcvd collected repaid | payment pymnt pymt pmt repayment pago | payments pmts
repayments | percent pct percentage prozent | period prd | principal prin prncp princ capital kapital | purpose purp
verwendungszweck finalidad | rate rt satz tasa taux | recoveries recovery recov recovered | reporting report rpt |
requested req applied solicitado | revolving revol | risk rsk | scheduled sched | sequence seq | state st | status stat
sts estado statut | term terms trm tenor tenure duration laufzeit plazo duracion duree | thousands k 000 000s | total
tot cumulative cum | utilization utilisation util | years year yrs yr jahre jahren anos ans annees | zip zipcode |
currency ccy wahrung waehrung moneda divisa devise | coupon cpn | of de del du der des | in en | note | nominal soll
"""

# The names of the id in a file of holdings, in order of preference: first those that a listing also uses.
HOLDINGS_ID_NAMES = ["listing_number", "loan_id", "loan_number", "id"]

# The names of days_past_due are too varied to list, so these are patterns over split_words(column_name).
LATE_WORD = r"(late|over ?due|past ?due|(in ?)?arrears|behind|delinq[a-z]*|dlq|dq)"
DAYS_PAST_DUE_NAME = re.compile(rf"(current )?((number of |num )?days? ?{LATE_WORD}|{LATE_WORD} ?days|dpd( days)?)")
DELINQUENCY_BUCKET_NAME = re.compile(
    rf"(({LATE_WORD}|dpd|age?ing) ?)?(bucket|band)|age?ing|({LATE_WORD}|dpd)( ?(status|state))?"
)
